/* Decodes the records of one chunk into events. */
#ifndef FORMATS_IN_SPOOL_RECORDS_H
#define FORMATS_IN_SPOOL_RECORDS_H

#include "formats/in/reader.h"

struct spool_event_type {
	enum unspool_event_kind kind;
	enum unspool_unit unit;
	const char *name;
};

/* All zeroes is one with nothing left to decode. */
struct spool_records {
	struct cursor rest; /* `failed` means that a record was malformed */
	uint64_t time_ns;
	VECTOR(struct spool_event_type) event_types;
	VECTOR(struct unspool_span) spans;
	VECTOR(struct unspool_string) strings;
	VECTOR(struct chain_object) objects;
	VECTOR(struct chain_frame) frames;
	struct unspool_chain chain;
};

void spool_records_start(struct spool_records *records, const struct buffer *content);

/* Returns 1 and an event, or 0 at the chunk's end. Headers go to reader->recording. */
int spool_records_next(struct spool_records *records, struct reader *reader, struct event *event,
		       struct unspool_error *error);

void spool_records_free(struct spool_records *records);

#endif
