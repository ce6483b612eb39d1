#define ZSTD_STATIC_LINKING_ONLY /* for one parameter, which zstd may refuse without harm */

#include "formats/in/spool/spool.h"

#include <libdeflate.h>

static bool decode_at(const uint8_t *bytes, uint64_t offset, struct spool_chunk *chunk)
{
	if (!spool_label_decode(bytes, &chunk->label))
		return false;
	chunk->start = offset;
	chunk->end = offset + SPOOL_LABEL_SIZE + chunk->label.frame_size;
	return true;
}

static int search(const struct reader *reader, uint64_t from, uint64_t limit,
		  struct spool_chunk *chunk, struct unspool_error *error)
{
	uint8_t window[16 * KIB];

	while (from < limit && range_fits(from, SPOOL_LABEL_SIZE, reader->size)) {
		size_t size = MIN(sizeof(window), reader->size - from);
		const uint8_t *last = window + size - SPOOL_LABEL_SIZE;

		TRY(file_read_at(reader->fd, reader->name, from, window, size, error));
		for (const uint8_t *at = window; at <= last; at++) {
			at = memchr(at, SPOOL_MAGIC[0], (size_t)(last - at) + 1);
			if (!at)
				break;
			if (decode_at(at, from + (uint64_t)(at - window), chunk))
				return 1;
		}
		from += size - SPOOL_LABEL_SIZE + 1;
	}
	return 0;
}

int spool_chunk_next(const struct reader *reader, struct spool_chunk *chunk, uint64_t limit,
		     struct unspool_error *error)
{
	uint8_t bytes[SPOOL_LABEL_SIZE];

	if (chunk->end == reader->size)
		return 0;
	if (range_fits(chunk->end, sizeof(bytes), reader->size)) {
		TRY(file_read_at(reader->fd, reader->name, chunk->end, bytes, sizeof(bytes),
				 error));
		if (decode_at(bytes, chunk->end, chunk))
			return 1;
	}
	/* Bytes may have gone missing from this chunk, so its size can't be trusted. */
	return search(reader, chunk->start + 1, limit, chunk, error);
}

bool spool_chunk_is_unwanted(const struct reader *reader, const struct spool_label *label)
{
	return reader->wants_extent && label->kind == SPOOL_CHUNK_EVENTS &&
	       (label->flags & SPOOL_CHUNK_SKIPPABLE) &&
	       !(reader->wants_frees && (label->flags & SPOOL_CHUNK_COUNTS)) &&
	       !reader->wants_extent(reader->context, &label->extent);
}

static int read_frame(const struct reader *reader, const struct spool_chunk *chunk,
		      struct buffer *frame, struct unspool_error *error)
{
	const struct spool_label *label = &chunk->label;

	if (chunk->end > reader->size || label->content_size > SPOOL_CHUNK_LIMIT ||
	    label->frame_size > ZSTD_compressBound(SPOOL_CHUNK_LIMIT))
		return 0;
	TRY_ALLOC(buffer_reserve(frame, label->frame_size), error);
	TRY(file_read_at(reader->fd, reader->name, chunk->start + SPOOL_LABEL_SIZE, frame->data,
			 label->frame_size, error));
	return libdeflate_crc32(0, frame->data, label->frame_size) == label->frame_crc;
}

int spool_chunk_unpack(const struct reader *reader, const struct spool_chunk *chunk,
		       struct spool_unpacker *unpacker, struct buffer *content,
		       struct unspool_error *error)
{
	size_t size = chunk->label.content_size;
	int status = read_frame(reader, chunk, &unpacker->frame, error);

	content->size = 0;
	if (status <= 0)
		return status;
	if (!unpacker->context)
		unpacker->context = ZSTD_createDCtx();
	TRY_ALLOC(unpacker->context && buffer_reserve(content, size), error);
	/* The CRC has passed, and hashing the content too would add a tenth to the time. */
	ZSTD_DCtx_setParameter(unpacker->context, ZSTD_d_forceIgnoreChecksum, 1);
	if (ZSTD_decompressDCtx(unpacker->context, content->data, size, unpacker->frame.data,
				chunk->label.frame_size) != size)
		return 0;
	content->size = size;
	return 1;
}

void spool_unpacker_free(struct spool_unpacker *unpacker)
{
	ZSTD_freeDCtx(unpacker->context);
	buffer_free(&unpacker->frame);
}

static void fetch(struct task *task)
{
	struct fetched_chunk *fetched = (struct fetched_chunk *)task;

	if (fetched->content)
		fetched->status =
			spool_chunk_unpack(fetched->reader, &fetched->chunk, &fetched->unpacker,
					   &fetched->content->bytes, &fetched->error);
	else
		fetched->status = read_frame(fetched->reader, &fetched->chunk,
					     &fetched->unpacker.frame, &fetched->error);
}

/* Memory that has been touched is reused: fresh pages would cost more than unpacking into them. */
static struct loan *borrow(struct spool_prefetch *prefetch)
{
	struct loan *loan = NULL;

	vector_for_each (old, &prefetch->loans)
		if (!(*old)->holders)
			loan = *old;
	if (!loan) {
		loan = calloc(1, sizeof(*loan));
		if (!loan || !vector_push(&prefetch->loans, loan)) {
			free(loan);
			return NULL;
		}
	}
	loan->holders = 1;
	return loan;
}

static int submit_next(struct spool_prefetch *prefetch, const struct reader *reader,
		       struct fetched_chunk *fetched, struct unspool_error *error)
{
	int status = spool_chunk_next(reader, &prefetch->found, reader->size, error);

	prefetch->ended = status == 0;
	if (status <= 0)
		return status;
	fetched->task.run = fetch;
	fetched->reader = reader;
	fetched->chunk = prefetch->found;
	prefetch->submitted++;
	if (spool_chunk_is_unwanted(reader, &fetched->chunk.label)) {
		fetched->status = fetched->chunk.end <= reader->size;
		return 0;
	}
	if (fetched->chunk.label.kind == SPOOL_CHUNK_EVENTS ||
	    fetched->chunk.label.kind == SPOOL_CHUNK_PENDING)
		TRY_ALLOC(fetched->content = borrow(prefetch), error);
	/* Checking a small frame takes less than waking a thread. */
	if (reader->pool && (fetched->content || fetched->chunk.label.frame_size > 256 * KIB))
		pool_submit(reader->pool, &fetched->task);
	else
		fetch(&fetched->task);
	return 0;
}

int spool_prefetch_next(struct spool_prefetch *prefetch, const struct reader *reader,
			const struct fetched_chunk **fetched, struct unspool_error *error)
{
	size_t depth = reader->pool ? MIN(reader->pool->width + 1, ARRAY_SIZE(prefetch->ring)) : 1;
	struct fetched_chunk *next = &prefetch->ring[prefetch->taken % depth];
	struct fetched_chunk *last = &prefetch->ring[(prefetch->taken + depth - 1) % depth];

	if (last->content)
		last->content->holders--;
	last->content = NULL;
	while (!prefetch->ended && prefetch->submitted < prefetch->taken + depth)
		TRY(submit_next(prefetch, reader, &prefetch->ring[prefetch->submitted % depth],
				error));
	if (prefetch->taken == prefetch->submitted)
		return 0;
	prefetch->taken++;
	if (reader->pool)
		pool_wait(reader->pool, &next->task);
	if (next->status < 0)
		*error = next->error;
	*fetched = next;
	return next->status < 0 ? next->status : 1;
}

int spool_prefetch_again(struct spool_prefetch *prefetch, const struct reader *reader,
			 const struct spool_chunk *chunk, struct loan **content,
			 struct unspool_error *error)
{
	struct fetched_chunk *slot = prefetch->ring;

	if (slot->content)
		slot->content->holders--;
	*content = slot->content = borrow(prefetch);
	TRY_ALLOC(*content, error);
	return MIN(spool_chunk_unpack(reader, chunk, &slot->unpacker, &slot->content->bytes, error),
		   0);
}

void spool_prefetch_free(struct spool_prefetch *prefetch, const struct reader *reader)
{
	for (size_t i = 0; i < ARRAY_SIZE(prefetch->ring); i++) {
		if (reader->pool)
			pool_wait(reader->pool, &prefetch->ring[i].task);
		spool_unpacker_free(&prefetch->ring[i].unpacker);
	}
	vector_for_each (loan, &prefetch->loans) {
		buffer_free(&(*loan)->bytes);
		free(*loan);
	}
	free(prefetch->loans.items);
}
