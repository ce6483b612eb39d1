/* Finding and unpacking the chunks of a spool file, past any damage. */
#ifndef FORMATS_IN_SPOOL_CHUNKS_H
#define FORMATS_IN_SPOOL_CHUNKS_H

#include "formats/in/reader.h"
#include "formats/spool/framing.h"

#include <zstd.h>

/* All zeroes stands before the first chunk. */
struct spool_chunk {
	struct spool_label label;
	uint64_t start, end; /* in the file, label included; end is past its size if it was cut */
};

/* One thread's decompression state; all zeroes is a new one. */
struct spool_unpacker {
	ZSTD_DCtx *context;
	struct buffer frame;
};

/*
 * Moves on to the next sound label that starts before `limit`: the one at the chunk's end, or else
 * the first after its start. Returns 1, or 0 if there is none.
 */
int spool_chunk_next(const struct reader *reader, struct spool_chunk *chunk, uint64_t limit,
		     struct unspool_error *error);

/* Both return 1, or 0 if the chunk is damaged. The second replaces the content. */
int spool_chunk_verify(const struct reader *reader, const struct spool_chunk *chunk,
		       struct spool_unpacker *unpacker, struct unspool_error *error);
int spool_chunk_unpack(const struct reader *reader, const struct spool_chunk *chunk,
		       struct spool_unpacker *unpacker, struct buffer *content,
		       struct unspool_error *error);

void spool_unpacker_free(struct spool_unpacker *unpacker);

/* Splits the next record off a chunk's content, and returns its type. */
static inline enum spool_record spool_take_record(struct cursor *content, struct cursor *fields)
{
	enum spool_record type = cursor_u8(content);

	*fields = cursor_split(content, cursor_u32(content));
	return type;
}

/* Yields a spool file's chunks in order, unpacking those ahead on the reader's pool. */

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
