/*
 * The kernel takes all perf events from a process that executes a set-user-ID program, or any other
 * that changes its privileges. Only the record of an exit tells, or for a command nothing at all.
 */
#ifndef CAPTURE_TARGETS_ESCAPES_H
#define CAPTURE_TARGETS_ESCAPES_H

#include "capture/sequence/sequencer.h"

/* Starts as all zeroes. */
struct escapes {
	size_t followed, missed;
	struct unspool_error why_missed; /* of the last that was */
};

/* Puts events on such processes again, where it can. To be called often. */
int escapes_follow(struct escapes *escapes, struct sequencer *sequencer,
		   struct unspool_error *error);

/* Counts those that ended before they could be looked at. The sideband must have been read. */
void escapes_finish(struct escapes *escapes, const struct sideband *sideband);

#endif
