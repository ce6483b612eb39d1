/* The fields that an event's sample_type puts in its samples, and at the end of its other records.
 */
#ifndef FORMATS_IN_PERF_SAMPLE_H
#define FORMATS_IN_PERF_SAMPLE_H

#include "formats/in/perf/header.h"

/* Finds the index of the event that wrote a record of the kernel's. */
bool perf_record_source(const struct perf_header *header, const struct perf_record *record,
			uint32_t *index);

/* 0 if the record has none, as with those that perf makes up for tasks that were running. */
uint64_t perf_record_time(const struct perf_event_attr *attr, const struct perf_record *record);

/*
 * Copies a record's body, less the unused part of a sample's stack field, into memory that the
 * caller frees. NULL if memory ran out.
 */
uint8_t *perf_record_copy(const struct perf_event_attr *attr, const struct perf_record *record,
			  size_t *size);

struct perf_sample {
	struct unspool_sample sample; /* all but the machine */
	struct unspool_span stack;
	struct perf_counts counts; /* empty unless they have IDs */
	uint64_t other_context;	   /* the marker of a part of the chain that was left out, or 0 */
	uint64_t cookie;
	bool is_deferred;   /* the user chain is in a later record, with the cookie */
	bool is_offcpu_raw; /* pid and tid came from perf's BPF program, which may swap them */
};

/* The result points into the record and into itself. False if malformed. */
bool perf_sample_decode(const struct perf_source *source, const struct perf_record *record,
			struct perf_sample *decoded);

enum unspool_unit perf_source_unit(const struct perf_source *source);

/*
 * The user halves of call chains from --call-graph fp,defer. The kernel writes one as a thread goes
 * back to user space, for all of the samples that were taken meanwhile and bear its cookie.
 */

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
