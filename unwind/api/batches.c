#include "unwind/api/batches.h"

/* A batch ends early once it has copied this much. */
#define BATCH_BYTES MIB
/* An item's room for a deeper stack isn't kept for the next. */
#define KEPT_DEPTH 512

static size_t depth(const struct batches *batches)
{
	return MIN(3 * batches->session->pool.width, BATCH_LIMIT);
}

static struct batch **slot(struct batches *batches, size_t number)
{
	return &batches->ring[number % depth(batches)];
}

static void unwind_batch(struct task *task)
{
	struct batch *batch = (struct batch *)task;
	struct unwinder *unwinder = session_borrow_unwinder(batch->session);

	if (!unwinder) {
		(void)fail_memory(&batch->error);
		return;
	}
	for (; batch->unwound < batch->count; batch->unwound++) {
		struct batch_item *item = &batch->items[batch->unwound];

		if (batch->unwound + 1 < batch->count)
			sample_prefetch(&item[1].sample);
		if (unwinder_run(unwinder, batch->session->engine, item->space, &item->owned,
				 &batch->error) < 0)
			break;
	}
	session_return_unwinder(batch->session, unwinder);
}

static void submit(struct batches *batches)
{
	pool_submit(&batches->session->pool, &(*slot(batches, batches->submitted++))->task);
}

/* Submitting a batch early must leave room to start another. */
bool batches_have_room(const struct batches *batches)
{
	return batches->submitted - batches->first + 1 < depth(batches);
}

/* Makes what the sample points to outlast the reader's next event. */
static bool keep_sample(struct batch *batch, const struct reader *reader,
			struct unspool_sample *sample)
{
	const enum sample_depth depth = reader->loan		   ? SAMPLE_LISTS
					: reader->memory_is_stable ? SAMPLE_ALL_BUT_SPANS
								   : SAMPLE_ALL;
	void *room = arena_alloc(&batch->copies, sample_copy_size(sample, depth));

	if (room)
		sample_take_copies(sample, depth, room);
	return room;
}

/* The batch to add the reader's sample to; NULL if memory ran out. */
static struct batch *open_batch(struct batches *batches, const struct reader *reader)
{
	struct batch **batch = slot(batches, batches->submitted);

	if (*batch && (*batch)->count && (*batch)->loan != reader->loan) {
		submit(batches);
		batch = slot(batches, batches->submitted);
	}
	if (!*batch && !(*batch = calloc(1, sizeof(**batch))))
		return NULL;
	(*batch)->task.run = unwind_batch;
	(*batch)->session = batches->session;
	if (!(*batch)->loan && ((*batch)->loan = reader->loan))
		reader->loan->holders++;
	return *batch;
}

int batches_add(struct batches *batches, const struct reader *reader,
		const struct unspool_stack *stack, struct space *space, struct unspool_error *error)
{
	struct batch *batch = open_batch(batches, reader);

	TRY_ALLOC(batch, error);

	struct batch_item *item = &batch->items[batch->count];

	item->sample = *stack->sample;
	item->space = space;
	item->owned.stack = *stack;
	item->owned.stack.sample = &item->sample;
	item->owned.steps.count = 0;
	TRY_ALLOC(keep_sample(batch, reader, &item->sample), error);
	TRY_ALLOC(vector_reserve(&item->owned.steps, stack->step_count), error);
	for (size_t i = 0; i < stack->step_count; i++)
		item->owned.steps.items[item->owned.steps.count++] = stack->steps[i];
	space->references++;
	if (++batch->count == BATCH_SAMPLES || batch->copies.total >= BATCH_BYTES)
		submit(batches);
	return 0;
}

static void empty(struct batch *batch)
{
	for (struct batch_item *item = batch->items; item < batch->items + batch->count; item++) {
		space_release(item->space);
		if (MAX(item->owned.steps.capacity, item->owned.frames.capacity) > KEPT_DEPTH)
			owned_stack_free(&item->owned);
	}
	if (batch->loan)
		batch->loan->holders--;
	batch->loan = NULL;
	batch->count = batch->unwound = batch->taken = 0;
	arena_free(&batch->copies);
}

int batches_take(struct batches *batches, const struct batch_item **item,
		 struct unspool_error *error)
{
	struct batch *batch = *slot(batches, batches->first);

	if (batch && batch->count && batch->taken == batch->count) {
		empty(batch);
		batch = *slot(batches, ++batches->first);
	}
	if (!batch || !batch->count)
		return 0;
	if (batches->first == batches->submitted)
		submit(batches);
	if (!batch->taken)
		pool_wait(&batches->session->pool, &batch->task);
	if (batch->taken == batch->unwound) {
		*error = batch->error;
		return error->status;
	}
	*item = &batch->items[batch->taken++];
	return 1;
}

void batches_free(struct batches *batches)
{
	for (size_t i = 0; i < BATCH_LIMIT; i++) {
		struct batch *batch = batches->ring[i];

		if (!batch)
			continue;
		pool_wait(&batches->session->pool, &batch->task);
		empty(batch);
		for (size_t k = 0; k < BATCH_SAMPLES; k++)
			owned_stack_free(&batch->items[k].owned);
		free(batch);
	}
}
