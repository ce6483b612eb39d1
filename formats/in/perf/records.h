/* Turns the kernel's records, given in time order, into events. */
#ifndef FORMATS_IN_PERF_RECORDS_H
#define FORMATS_IN_PERF_RECORDS_H

#include "formats/in/perf/kernel.h"
#include "formats/in/perf/sample.h"

struct perf_records {
	struct reader *reader;
	struct perf_header *header;
	struct perf_host host;
	struct perf_kernel kernel;
	struct perf_deferred deferred;
	bool kernel_runs_here;
	bool has_guest; /* the map of a guest's kernel has come */

	VECTOR(struct event) events; /* of the last record */
	struct perf_sample sample;   /* the caller decodes a sample's record into this first */
	struct buffer path;
	struct table own_symbols_given; /* by address */
	bool has_named_idle;
	struct table in_exec;	 /* the threads that have not been seen to run their new program */
	struct table pid_by_tid; /* of the threads that are not their process's first */
	struct table counts;	 /* hash of an event's ID and maybe a thread -> its last count */
	uint64_t time;
	uint64_t lost_in_buffers, lost_in_totals;
	uint64_t malformed, chains_missing, waits_without_time;
};

bool perf_records_wanted(uint32_t type);

/* Adds to records->events, which point into the record. */
int perf_records_decode(struct perf_records *records, const struct perf_source *source,
			struct perf_record record, uint64_t time, struct unspool_error *error);

/* Warns of what the records left out, once all are decoded. */
void perf_records_report(const struct perf_records *records);

void perf_records_free(struct perf_records *records);

#endif
