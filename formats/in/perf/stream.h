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

/*
 * Puts records in time order. perf empties one CPU's buffer after another, so a record is safe to
 * hand out only some rounds later. Where no rounds are marked, records wait until the queue is
 * full.
 */

#define PERF_QUEUE_RECORDS ((size_t)1 << 20)
#define PERF_QUEUE_COPIED_BYTES (256 * MIB)

struct perf_queued {
	uint64_t time;
	uint64_t sequence; /* set by the queue; breaks ties */
	const uint8_t *body;
	uint32_t source;
	uint16_t size, misc;
	uint8_t type;
	bool is_copy; /* the queue frees the body */
};

/* All zeroes is an empty one. */
struct perf_queue {
	VECTOR(struct perf_queued) heap;
	uint64_t sequence, latest;
	uint64_t round_ends[3]; /* `latest` as each of the last rounds ended, oldest first */
	size_t copied_bytes;
	struct perf_queued taken;
};

/* False if memory ran out. */
bool perf_queue_add(struct perf_queue *queue, struct perf_queued record);
void perf_queue_end_round(struct perf_queue *queue);

bool perf_queue_is_full(const struct perf_queue *queue);
/* Whether the earliest record should be taken before more are added. */
bool perf_queue_is_ripe(const struct perf_queue *queue);
/* The earliest record, valid until the next is taken, or NULL. */
const struct perf_queued *perf_queue_take(struct perf_queue *queue);

void perf_queue_free(struct perf_queue *queue);

#endif
