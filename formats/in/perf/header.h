/* What a perf.data says about itself: its events, its machine and its files' build IDs. */
#ifndef FORMATS_IN_PERF_HEADER_H
#define FORMATS_IN_PERF_HEADER_H

#include "formats/in/perf/catalog.h"
#include "formats/in/perf/own_symbols.h"
#include "formats/recording/perf_fields.h"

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
