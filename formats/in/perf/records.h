/* Turns the kernel's records, given in time order, into events. */
#ifndef FORMATS_IN_PERF_RECORDS_H
#define FORMATS_IN_PERF_RECORDS_H

#include "formats/in/perf/header.h"
#include "formats/in/perf/kernel.h"

struct perf_records {
	struct reader *reader;
	const struct perf_header *header;
	struct perf_host host;
	struct perf_kernel kernel;
	bool kernel_runs_here;

	VECTOR(struct event) events; /* of the last record */
	struct unspool_span stack;
	struct buffer path;
	struct table in_exec; /* the threads that have not been seen to run their new program */
	uint64_t time;
	uint64_t lost_in_buffers, lost_in_totals;
	uint64_t malformed;
};

bool perf_records_wanted(uint32_t type);

/* Replaces records->events, which point into the record. */
int perf_records_decode(struct perf_records *records, const struct perf_source *source,
			struct perf_record record, uint64_t time, struct unspool_error *error);

void perf_records_free(struct perf_records *records);

#endif
