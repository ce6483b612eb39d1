/*
 * The user halves of call chains from --call-graph fp,defer. The kernel writes one as a thread goes
 * back to user space, for all of the samples that were taken meanwhile and bear its cookie.
 */
#ifndef FORMATS_IN_PERF_DEFERRED_H
#define FORMATS_IN_PERF_DEFERRED_H

#include "formats/in/perf/header.h"

struct perf_deferred_chain {
	uint64_t exec_time; /* a sample from before this was in another program */
	size_t count;
	uint64_t addresses[];
};

/* All zeroes is an empty one. */
struct perf_deferred {
	struct table chains;	 /* hash of a thread and cookie -> struct perf_deferred_chain */
	struct table last_keys;	 /* thread -> the key of the last chain that time has passed */
	struct table exec_times; /* by thread */
};

/* To be called for each record as it is read, ahead of its turn. False if memory ran out. */
bool perf_deferred_preview(struct perf_deferred *deferred, const struct perf_event_attr *attr,
			   struct perf_record record, uint64_t time);

/* To be called for a chain's record in its turn. False if memory ran out. */
bool perf_deferred_pass(struct perf_deferred *deferred, const struct perf_event_attr *attr,
			struct perf_record *record);

/* NULL if it has not been read. */
const struct perf_deferred_chain *perf_deferred_find(const struct perf_deferred *deferred,
						     uint32_t tid, uint64_t cookie);

void perf_deferred_free(struct perf_deferred *deferred);

#endif
