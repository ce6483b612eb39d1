/* Samples that have been read ahead, and are unwound on the session's threads a batch at a time. */
#ifndef UNWIND_API_BATCHES_H
#define UNWIND_API_BATCHES_H

#include "unwind/api/session.h"

#define BATCH_SAMPLES 128
#define BATCH_LIMIT 24

struct batch_item {
	struct unspool_sample sample;
	struct owned_stack owned;
	struct space *space;
};

struct batch {
	struct task task;
	struct unspool *session;
	struct batch_item items[BATCH_SAMPLES];
	size_t count, unwound, taken;
	struct arena copies;
	struct loan *loan;
	struct unspool_error error; /* of the item after those unwound */
};

/* A queue; set the first member, and zero the rest. */
struct batches {
	struct unspool *session;
	struct batch *ring[BATCH_LIMIT];
	size_t first, submitted; /* the one at `submitted` is being filled */
};

bool batches_have_room(const struct batches *batches);

/*
 * Queues the reader's current sample, which `stack` has all but the user steps of. Takes a
 * reference to the space.
 */
int batches_add(struct batches *batches, const struct reader *reader,
		const struct unspool_stack *stack, struct space *space,
		struct unspool_error *error);

/* Returns 1 and the oldest item, unwound and valid until the next call; or 0 if there is none. */
int batches_take(struct batches *batches, const struct batch_item **item,
		 struct unspool_error *error);

void batches_free(struct batches *batches);

#endif
