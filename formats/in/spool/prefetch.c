#include "formats/in/spool/prefetch.h"

static void fetch(struct task *task)
{
	struct fetched_chunk *fetched = (struct fetched_chunk *)task;

	if (fetched->content)
		fetched->status =
			spool_chunk_unpack(fetched->reader, &fetched->chunk, &fetched->unpacker,
					   &fetched->content->bytes, &fetched->error);
	else
		fetched->status = spool_chunk_verify(fetched->reader, &fetched->chunk,
						     &fetched->unpacker, &fetched->error);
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
	if ((fetched->chunk.label.kind == SPOOL_CHUNK_EVENTS ||
	     fetched->chunk.label.kind == SPOOL_CHUNK_PENDING) &&
	    !(fetched->content = borrow(prefetch)))
		return fail_memory(error);
	prefetch->submitted++;
	if (reader->pool)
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
	if (!*content)
		return fail_memory(error);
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
