/*
 * Everything that perf and simpleperf are known to put in a file. Each thing is used, has no
 * bearing on stacks, or is named in a warning; so is anything that is not listed.
 */
#ifndef FORMATS_IN_PERF_CATALOG_H
#define FORMATS_IN_PERF_CATALOG_H

#include "formats/in/reader.h"

#include <linux/perf_event.h>

/* The types of records in a perf.data, beyond those in the kernel's headers. */

/* Newer than the oldest kernel headers that we build with. */
#define PERF_KERNEL_CALLCHAIN_DEFERRED 22

/* The records that perf and simpleperf add to the kernel's. */
enum perf_tool_record {
	PERF_TOOL_ATTR = 64,
	PERF_TOOL_TRACING_DATA = 66,
	PERF_TOOL_BUILD_ID = 67,
	PERF_TOOL_FINISHED_ROUND = 68,
	PERF_TOOL_AUXTRACE = 71,
	PERF_TOOL_EVENT_UPDATE = 78,
	PERF_TOOL_FEATURE = 80,
	PERF_TOOL_COMPRESSED = 81,
	PERF_TOOL_COMPRESSED2 = 83,
	SIMPLEPERF_FIRST = 32768,
	SIMPLEPERF_EVENT_ID = 32774,
};

enum perf_topic {
	PERF_TOPIC_RECORD,
	PERF_TOPIC_SIMPLEPERF_RECORD, /* counted from SIMPLEPERF_FIRST */
	PERF_TOPIC_FEATURE,
	PERF_TOPIC_SAMPLE_MODE,
	PERF_TOPIC_CONTEXT, /* a call chain's marker, negated and divided by 32 */
	/* The rest are numbers of bits. */
	PERF_TOPIC_RECORD_FLAG,
	PERF_TOPIC_SAMPLE_FIELD,
	PERF_TOPIC_COUNTER_FIELD,
	PERF_TOPIC_BRANCH_OPTION,
	PERF_TOPIC_EVENT_OPTION,
	PERF_TOPIC_COUNT,
};

#define PERF_CATALOG_NUMBERS 256

/* What a file has shown so far; all zeroes is nothing. */
struct perf_catalog {
	bool seen[PERF_TOPIC_COUNT][PERF_CATALOG_NUMBERS + 1]; /* the last is for all higher ones */
};

/* These give the warning, if there is one, the first time that they meet a thing. */
void perf_catalog_note(struct perf_catalog *catalog, struct reader *reader, enum perf_topic topic,
		       uint64_t number);
void perf_catalog_note_record(struct perf_catalog *catalog, struct reader *reader, uint32_t type,
			      uint16_t misc);
void perf_catalog_note_event(struct perf_catalog *catalog, struct reader *reader,
			     const struct perf_event_attr *attr);

#endif
