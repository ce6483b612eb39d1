/*
 * Holds the samples of threads that have blocked until their weights are known. Each is handed on
 * with the time at which its wait ended, so that nothing else has to wait for it.
 */
#ifndef CAPTURE_SOURCES_BPF_BLOCKED_H
#define CAPTURE_SOURCES_BPF_BLOCKED_H

#include "capture/sources/source.h"
#include "formats/base/table.h"

/* Set the first two members, and zero the rest. */
struct blocked {
	int map_fd;		   /* the BPF program's: task -> when it blocked */
	uint32_t runqueue_trigger; /* one more than its number, or 0 */
	struct table waits;	   /* by task */
	size_t size;		   /* of them all */
	uint64_t lost;
	VECTOR(uint64_t) orphans; /* provisional samples whose waits are no longer held */
};

/* Copies the capture, or counts it as lost if too much is held. Its weight is 1 if it is runnable.
 */
int blocked_hold(struct blocked *blocked, uint64_t task, const struct capture *capture,
		 struct unspool_error *error);

/* Hands on the time so far. The rest of the wait is for a CPU. */
int blocked_wake(struct blocked *blocked, uint64_t task, uint64_t time_ns, capture_handler *handler,
		 void *context, struct unspool_error *error);

int blocked_resume(struct blocked *blocked, uint64_t task, uint64_t time_ns,
		   capture_handler *handler, void *context, struct unspool_error *error);

int blocked_report(struct blocked *blocked, uint64_t time_ns, enum wait_report report,
		   capture_handler *handler, void *context, struct unspool_error *error);

void blocked_free(struct blocked *blocked);

#endif
