/* Puts the perf events on the threads to be recorded. Those born later inherit them. */
#ifndef CAPTURE_TARGETS_H
#define CAPTURE_TARGETS_H

#include "capture/timeline.h"

/* For a process that is about to exec: recording starts when it does. */
int targets_attach_command(struct timeline *timeline, uint32_t pid, struct unspool_error *error);

/* For running processes, with all their threads and descendants: recording starts at once. */
int targets_attach_running(struct timeline *timeline, const uint32_t *pids, size_t count,
			   struct unspool_error *error);

#endif
