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

/* Fills all but the machine. The sample points into the record and to `stack`. False if malformed.
 */
bool perf_sample_decode(const struct perf_source *source, const struct perf_record *record,
			struct unspool_sample *sample, struct unspool_span *stack);

#endif
