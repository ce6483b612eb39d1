/* The unwinders that can turn a sample into a trace. */
#ifndef UNWIND_ENGINES_ENGINE_H
#define UNWIND_ENGINES_ENGINE_H

#include "unwind/walk/walk.h"

/* What one thread keeps for the engines. All zeroes is a new one. */
struct engine_states {
	void *of[UNSPOOL_ENGINE_COUNT];
};

bool engine_applies(enum unspool_engine engine, const struct unspool_sample *sample);

/* Replaces the trace. Fails if the engine doesn't apply; a short stack is a result. */
int engine_walk(enum unspool_engine engine, struct engine_states *states, struct walker *walker,
		const struct space *space, const struct unspool_sample *sample, struct trace *trace,
		struct unspool_error *error);

void engine_states_free(struct engine_states *states);

#endif
