/* One thread's means of turning a sample into named frames. */
#ifndef UNWIND_STACK_UNWINDER_H
#define UNWIND_STACK_UNWINDER_H

#include "unwind/engines/engine.h"
#include "unwind/stack/symbolize.h"

struct unwinder {
	enum unspool_engine engine;
	struct walker walker;
	struct site_cache sites;
	struct trace trace;	/* of the last sample */
	struct frames unwanted; /* of unwinder_observe */
	struct engine_states engines;
	uint64_t finder_number; /* whose modules the engines may point to */
	pthread_t user;
};

/* The flags are those of enum unspool_flags. NULL if memory ran out. */
struct unwinder *unwinder_new(uint32_t flags, enum unspool_engine engine);

/* Starts to fetch the part of a sample's stack that a walk reads first. */
void sample_prefetch(const struct unspool_sample *sample);

/*
 * Appends the sample's user frames. `frames` must hold its kernel frames from index `first` on: the
 * stack's frame_count, key and stop are set for all of them. Its `frames` pointer is the caller's
 * to set.
 */
int unwinder_run(struct unwinder *unwinder, const struct runtimes *runtimes,
		 const struct walked *walked, struct frames *frames, size_t first,
		 struct unspool_stack *stack, struct unspool_error *error);

/* The same with a given engine, in place of its own. */
int unwinder_run_with(struct unwinder *unwinder, enum unspool_engine engine,
		      const struct runtimes *runtimes, const struct walked *walked,
		      struct frames *frames, size_t first, struct unspool_stack *stack,
		      struct unspool_error *error);

/* Leaves only a trace, and shows walked->observer all that this reads. */
int unwinder_observe(struct unwinder *unwinder, const struct runtimes *runtimes,
		     const struct walked *walked, struct unspool_error *error);

void unwinder_free(struct unwinder *unwinder);

#endif
