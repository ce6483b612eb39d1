/* A sample with only as much of its registers and memory as a spool file is to keep. */
#ifndef UNWIND_PACK_EXCERPT_H
#define UNWIND_PACK_EXCERPT_H

#include "unwind/stack/unwinder.h"

/* All zeroes is a new one. It points into the original sample, and lasts until it is taken again.
 */
struct excerpt {
	struct unspool_sample sample;
	uint64_t values[REGISTER_COUNT];
	VECTOR(struct unspool_span) spans;
	VECTOR(struct unspool_span) wanted; /* without data */
	uint64_t used_registers;
	bool failed;
};

/* None of the three keeps the arguments and the environment, which lie above the main stack. */
int excerpt_take_whole(struct excerpt *excerpt, const struct unspool_sample *sample,
		       struct unspool_error *error);

/* Of all of a process's memory, keeps the stacks and whatever else any stage reads. */
int excerpt_take_stacks(struct excerpt *excerpt, struct unwinder *unwinder, struct walked walked,
			struct unspool_error *error);

/* Keeps only what any stage reads. The trace is left in the unwinder. */
int excerpt_take_needed(struct excerpt *excerpt, struct unwinder *unwinder, struct walked walked,
			struct unspool_error *error);

void excerpt_free(struct excerpt *excerpt);

#endif
