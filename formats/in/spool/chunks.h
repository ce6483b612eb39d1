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

#endif
