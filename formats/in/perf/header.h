/* What a perf.data says about itself: its events, its machine and its files' build IDs. */
#ifndef FORMATS_IN_PERF_HEADER_H
#define FORMATS_IN_PERF_HEADER_H

#include "formats/in/reader.h"
#include "formats/recording/perf_fields.h"

#include <linux/perf_event.h>

/*
 * Everything that perf and simpleperf are known to put in a file. Each thing is used, has no
 * bearing on stacks, or is named in a warning; so is anything that is not listed.
 */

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

/* The symbols that simpleperf stores of the files that its samples hit. */

struct own_file {
	VECTOR(struct kernel_symbol) symbols; /* ascending */
	uint64_t type, first_address;
	uint64_t first_offset; /* of that address in the file; all ones if unknown */
	uint64_t hash;
};

/* All zeroes is none. */
struct own_symbols {
	VECTOR(struct own_file) files;
	struct table by_path;
	size_t kernel; /* its index, plus 1 */
	struct strings strings;
};

/* Takes the feature FILE, or with `is_protobuf` FILE2. What is malformed is left out. */
int own_symbols_read(struct own_symbols *own, struct cursor feature, bool is_protobuf,
		     struct unspool_error *error);

/* These give NULL if there is none. */
const struct own_file *own_symbols_file(const struct own_symbols *own, const char *path);
const struct kernel_symbol *own_symbols_in_kernel(const struct own_symbols *own, uint64_t address);

/* Makes what ATTACHMENT_NAMES holds, for a map of the file. */
int own_file_compose(const struct own_file *file, const struct unspool_map *map,
		     struct blob *content, struct unspool_error *error);

void own_symbols_free(struct own_symbols *own);

struct perf_record {
	uint32_t type;
	uint16_t misc;
	struct cursor body;
};

struct perf_source {
	struct perf_event_attr attr; /* fields that the file lacks are 0 */
	const char *name;
};

struct perf_header {
	VECTOR(struct perf_source) sources;
	struct table source_by_id; /* -> index + 1 */
	struct table build_ids;	   /* hash of a path -> struct unspool_id */
	struct arena arena;
	struct perf_catalog catalog;
	struct own_symbols own_symbols;
	uint64_t data_start, data_end; /* within the file */
	uint64_t registers;	       /* the user registers that any event asks for */
	bool is_pipe;
	/* Whether a CPU's ring holds more than samples. It has a second for write_backward. */
	bool ring_has_maps[2];
};

/* Also fills reader->recording. */
int perf_header_read(struct perf_header *header, struct reader *reader, struct cursor file,
		     struct unspool_error *error);

/* Takes in a record from PERF_TOOL_ATTR up. In pipe mode these stand in for the header. */
int perf_header_follow(struct perf_header *header, struct reader *reader, struct perf_record record,
		       struct unspool_error *error);

/* Of size 0 if the path is not listed. */
struct unspool_id perf_header_build_id(const struct perf_header *header, const char *path);

void perf_header_free(struct perf_header *header);

#endif
