/* The kernel's tracing file system. */
#ifndef CAPTURE_SYSTEM_TRACEFS_H
#define CAPTURE_SYSTEM_TRACEFS_H

#include "formats/base/error.h"

/*
 * Returns a descriptor of its root, or -1 with errno set. Where it isn't mounted, it gets a mount
 * that no other process can see, and that ends with the descriptor.
 */
int tracefs_open(void);

/*
 * Uprobes and kprobes as tracepoints, defined through tracefs. Only in that form can a perf event
 * on a probe be inherited by a thread's children, and the kernel sets a uprobe only in the
 * processes that have such an event. All zeroes is an empty set.
 */
struct probe_events {
	uint64_t serial; /* in their names; 0 until the first is defined */
	unsigned count;
	int tracefs, definitions;
	int janitor; /* a pipe to a process that removes them, should the recorder be killed */
};

/* Starts a tracepoint, to which the next two add. Their errors don't say which probe it was. */
int probe_events_begin(struct probe_events *events, struct unspool_error *error);
int probe_events_add_kprobe(struct probe_events *events, const char *function,
			    struct unspool_error *error);
/* The semaphore is an offset in the file too, or 0. */
int probe_events_add_uprobe(struct probe_events *events, int file, uint64_t offset,
			    uint64_t semaphore, struct unspool_error *error);
/* Returns the tracepoint's number. */
int probe_events_end(struct probe_events *events, struct unspool_error *error);

/* The perf events on them must have been closed. */
void probe_events_remove(struct probe_events *events);

#endif
