/* The records of one file in the order they were written, with compressed ones unpacked. */
#ifndef FORMATS_IN_PERF_STREAM_H
#define FORMATS_IN_PERF_STREAM_H

#include "formats/in/perf/header.h"

#include <zstd.h>

struct perf_stream {
	struct blob file;
	const char *label;  /* for warnings: "", or "data.N: " */
	struct cursor rest; /* of the file's records */
	bool may_end_in_text;

	/* All compressed records together are one zstd stream, which inner records cross freely. */
	ZSTD_DStream *zstd;
	ZSTD_inBuffer packed;
	uint8_t *window;
	struct cursor unpacked; /* the unread part of the window */
	bool draining;		/* zstd may have more to give */
};

/* Returns 1 and a record, or 0 at the end. Damage is reported to the reader, and is the end. */
int perf_stream_next(struct perf_stream *stream, struct reader *reader, struct perf_record *record,
		     struct unspool_error *error);

/* Whether a record lies in the file, and so outlasts the next call. */
bool perf_stream_holds(const struct perf_stream *stream, const struct perf_record *record);

void perf_stream_free(struct perf_stream *stream);

#endif
