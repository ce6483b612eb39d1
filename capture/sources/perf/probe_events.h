/*
 * Uprobes and kprobes as tracepoints, defined through tracefs. Only in that form can a perf event
 * on a probe be inherited by a thread's children.
 */
#ifndef CAPTURE_SOURCES_PERF_PROBE_EVENTS_H
#define CAPTURE_SOURCES_PERF_PROBE_EVENTS_H

#include "capture/triggers/trigger.h"

struct probe_event {
	const struct probe_site *site;
	const char *list; /* the file that defines it */
	char name[48];
	uint64_t id;
};

/* All zeroes is an empty set. */
struct probe_events {
	VECTOR(struct probe_event) defined;
	int tracefs; /* open once `defined` has room */
};

int probe_events_define(struct probe_events *events, const struct trigger *trigger,
			const struct probe_site *site, struct unspool_error *error);

/* The number of a site's tracepoint, or 0. */
uint64_t probe_events_id(const struct probe_events *events, const struct probe_site *site);

/* The perf events on them must have been closed. */
void probe_events_remove(struct probe_events *events);

#endif
