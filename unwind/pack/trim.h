/* A sample with only as much of its registers and memory as a spool file is to keep. */
#ifndef UNWIND_PACK_TRIM_H
#define UNWIND_PACK_TRIM_H

#include "unwind/stack/unwinder.h"

/* All zeroes is a new one. It points into the original sample, and lasts until it is used again.
 */
struct trimmed {
	struct unspool_sample sample;
	uint64_t values[REGISTER_COUNT];
	VECTOR(struct unspool_span) spans;
	VECTOR(struct unspool_span) wanted; /* without data */
	uint64_t used_registers;
	bool needs_sorting, failed;
};

/* None of the three keeps the arguments and the environment, which lie above the main stack. */
int trim_environment(struct trimmed *trimmed, const struct unspool_sample *sample,
		     struct unspool_error *error);

/* Of all of a process's memory, keeps the stacks and whatever else any stage reads. */
int trim_to_stacks(struct trimmed *trimmed, struct unwinder *unwinder, struct walked walked,
		   struct unspool_error *error);

/* Keeps only what any stage reads. The trace is left in the unwinder. */
int trim_to_needed(struct trimmed *trimmed, struct unwinder *unwinder, struct walked walked,
		   struct unspool_error *error);

void trimmed_free(struct trimmed *trimmed);

#endif
