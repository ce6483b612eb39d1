/* Takes samples of threads as they are now, running or not, and never stops or interrupts one. */
#ifndef CAPTURE_TARGETS_SNAPSHOT_H
#define CAPTURE_TARGETS_SNAPSHOT_H

#include "capture/runtimes/interpreters/interpreters.h"
#include "capture/sequence/sequencer.h"
#include "capture/system/proc.h"

/* Starts as all zeroes. */
struct snapshot_misses {
	size_t count;
	struct unspool_error why; /* of the last */
};

/* Serves `-e snapshot`, and has offcpu count the waits that are under way, if either is wanted. */
int snapshot_take(struct sequencer *sequencer, const struct interpreters *interpreters,
		  const struct options *options, const id_list *pids,
		  struct snapshot_misses *misses, struct unspool_error *error);

#endif
