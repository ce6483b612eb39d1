/*
 * Holds the samples of calls until their outcomes are known. Each is written with the time at which
 * its call ended, so that nothing else has to wait for it. Until then a provisional sample stands
 * for a long one.
 */
#ifndef CAPTURE_SEQUENCE_CALLS_H
#define CAPTURE_SEQUENCE_CALLS_H

#include "capture/sources/source.h"
#include "formats/base/table.h"

/* Writes a sample, a free, or that a provisional sample is settled. */
typedef int call_writer(void *context, struct event *event, struct unspool_error *error);

/* Set the first group of members, and zero the rest. */
struct calls {
	struct call_tracker *tracker; /* NULL if no call can come */
	call_writer *write;
	void *context;
	uint64_t least_duration_ns;
	struct unspool_allocation heap; /* with the frees so far */

	struct table held;   /* by number */
	struct table latest; /* the first in the list of each process, and of each thread */
	size_t size;	     /* of them all */
	uint64_t lost;	     /* for want of room */
	uint64_t lost_frees; /* that have been noted */
	uint64_t too_quick;
	uint64_t untimed; /* no probe could see them return */
};

/* Copies the event, which was made of the capture. With much held already, its stack is cut. */
int calls_hold(struct calls *calls, const struct capture *capture, const struct event *whole,
	       struct unspool_error *error);
int calls_settle(struct calls *calls, const struct wire_outcome *outcome,
		 struct unspool_error *error);

/*
 * Writes those that are still under way as never returning. An ID of 0 stands for all. A thread has
 * only the calls that can't go on in another.
 */
int calls_abandon(struct calls *calls, uint32_t pid, uint32_t tid, uint64_t time_ns,
		  struct unspool_error *error);

/* Writes, once, a provisional sample for each that has lasted that long and the least duration. */
int calls_state(struct calls *calls, uint64_t time_ns, uint64_t age_ns,
		struct unspool_error *error);

/* Writes those samples again, for a new piece. */
int calls_restate(struct calls *calls, struct unspool_error *error);

/* Leaves a gap in the count of frees if the source has lost any. */
int calls_note_lost_frees(struct calls *calls, struct unspool_error *error);

void calls_free(struct calls *calls);

#endif
