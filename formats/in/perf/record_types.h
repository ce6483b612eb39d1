/* The types of records in a perf.data, beyond those in the kernel's headers. */
#ifndef FORMATS_IN_PERF_RECORD_TYPES_H
#define FORMATS_IN_PERF_RECORD_TYPES_H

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

#endif
