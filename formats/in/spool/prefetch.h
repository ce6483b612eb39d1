/* Yields a spool file's chunks in order, unpacking those ahead on the reader's pool. */
#ifndef FORMATS_IN_SPOOL_PREFETCH_H
#define FORMATS_IN_SPOOL_PREFETCH_H

#include "formats/in/spool/chunks.h"

#define SPOOL_PREFETCH_LIMIT 6

struct fetched_chunk {
	struct task task;
	const struct reader *reader;
	struct spool_chunk chunk;
	struct spool_unpacker unpacker;
	struct loan *content; /* of a chunk with samples; any other is only verified */
	int status;	      /* 1 if sound, 0 if damaged, or an error */
	struct unspool_error error;
};

/* All zeroes stands before the first chunk. */
struct spool_prefetch {
	struct spool_chunk found; /* the last label */
	bool ended;
	struct fetched_chunk ring[SPOOL_PREFETCH_LIMIT + 1];
	size_t taken, submitted;
	VECTOR(struct loan *) loans;
};

/* Returns 1 and a chunk that is valid until the next call, or 0 at the end. */
int spool_prefetch_next(struct spool_prefetch *prefetch, const struct reader *reader,
			const struct fetched_chunk **fetched, struct unspool_error *error);

/* After the end, unpacks one chunk again. The content is valid until the next call. */
int spool_prefetch_again(struct spool_prefetch *prefetch, const struct reader *reader,
			 const struct spool_chunk *chunk, struct loan **content,
			 struct unspool_error *error);

void spool_prefetch_free(struct spool_prefetch *prefetch, const struct reader *reader);

#endif
