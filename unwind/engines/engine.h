/* The unwinders that can turn a sample into a trace. */
#ifndef UNWIND_ENGINES_ENGINE_H
#define UNWIND_ENGINES_ENGINE_H

#include "formats/base/loaded.h"
#include "unwind/walk/walk.h"

/* What one thread keeps for the engines. All zeroes is a new one. */
struct engine_states {
	void *of[UNSPOOL_ENGINE_COUNT];
};

bool engine_applies(enum unspool_engine engine, const struct unspool_sample *sample);

/* Replaces the trace. Fails if the engine doesn't apply; a short stack is a result. */
int engine_walk(enum unspool_engine engine, struct engine_states *states, struct site_cache *cache,
		const struct space *space, const struct unspool_sample *sample, struct trace *trace,
		struct unspool_error *error);

void engine_states_free(struct engine_states *states);

/*
 * An engine built on another project's unwinder. The library takes every step, by call frame
 * information alone: its guesses are not used, as it doesn't say when it has made one.
 */

struct library_walk {
	const struct space *space;
	struct frame_state state; /* the sample's to begin with, and then the engine's to change */
	size_t depth;		  /* of the frame to step from, which these describe: */
	const struct module *module;
	struct place place; /* in the module */
	uint64_t bias;	    /* add to an address in the module */
	struct unspool_error *error;
};

struct library_caller {
	uint64_t pc, sp;
	bool interrupted; /* by a signal */
};

struct library {
	const struct machine *machine; /* the only one that it handles, or NULL for any */
	struct loaded_library *loaded;
	const char *title; /* in sentences */
	size_t state_size; /* one thread's state starts as that many zeroes */
	/* Returns 1 and the caller, or 0 with the reason in walk->state.failure. */
	int (*step)(void *state, struct library_walk *walk, struct library_caller *caller);
	void (*release)(void *state);
};

extern const struct library library_libunwind, library_libdw;

static inline int library_stop(struct library_walk *walk, enum unspool_stop reason)
{
	walk->state.failure = reason;
	return 0;
}

#endif
