/* Pairs sampled allocations with their frees. Its size follows the number that are held at once. */
#include "formats/in/reader.h"
#include "unwind/unspool.h"

#define HELD_LIMIT (16 << 20)

/* The allocations of one recording, which may be in many pieces. */
struct series {
	uint64_t frees;
	struct table held; /* allocation -> its weight + 1 */
};

struct unspool_heap {
	VECTOR(struct series) series;
	struct table numbers; /* series -> index + 1 */
	struct table held;    /* the allocations in any series */
	uint64_t unsure;
};

int unspool_heap_new(struct unspool_heap **heap, struct unspool_error *error)
{
	*heap = calloc(1, sizeof(**heap));
	return *heap ? 0 : fail_memory(error);
}

static void give_up_on(struct unspool_heap *heap, struct series *series)
{
	table_for_each (slot, &series->held) {
		heap->unsure = add_saturating(heap->unsure, slot->number - 1);
		table_remove(&heap->held, slot->key);
	}
	table_free(&series->held);
}

/* A free that is missing could be that of any block which was held then. */
static int catch_up(struct unspool_heap *heap, const struct unspool_allocation *allocation,
		    struct series **found, struct unspool_error *error)
{
	uint64_t number = table_get_number(&heap->numbers, allocation->series);

	if (!number &&
	    (!vector_push(&heap->series, (struct series){0}) ||
	     !table_put_number(&heap->numbers, allocation->series, number = heap->series.count)))
		return fail_memory(error);

	struct series *series = *found = &heap->series.items[number - 1];

	if (allocation->frees < series->frees)
		return fail(error,
			    "its frees come before some that have been read; give each piece "
			    "of a recording once, the oldest first");
	if (allocation->frees > series->frees)
		give_up_on(heap, series);
	series->frees = allocation->frees;
	return 0;
}

static int follow(struct unspool_heap *heap, const struct event *event, struct unspool_error *error)
{
	const struct unspool_allocation *allocation =
		event->kind == EVENT_FREE ? &event->freed : &event->sample.allocation;
	struct series *series;

	if (!allocation->series || (event->kind != EVENT_FREE && event->kind != EVENT_SAMPLE))
		return 0;
	TRY(catch_up(heap, allocation, &series, error));
	if (event->kind == EVENT_FREE) {
		series->frees++;
		table_remove(&series->held, allocation->id);
		table_remove(&heap->held, allocation->id);
		return 0;
	}
	if (!allocation->id) {
		heap->unsure = add_saturating(heap->unsure, event->sample.weight);
		return 0;
	}
	if (heap->held.count == HELD_LIMIT)
		return fail(error,
			    "more than the limit of %d sampled allocations are held at once; "
			    "record with a larger --alloc-interval",
			    HELD_LIMIT);
	TRY_ALLOC(table_put_number(&series->held, allocation->id,
				   add_saturating(event->sample.weight, 1)),
		  error);
	TRY_ALLOC(table_put_number(&heap->held, allocation->id, 1), error);
	return 0;
}

int unspool_heap_read(struct unspool_heap *heap, const char *path, struct unspool_error *error)
{
	struct reader *reader;
	struct event event;
	int status;

	TRY(reader_open(path, &reader, error));
	while ((status = reader_next(reader, &event, error)) > 0)
		if (follow(heap, &event, error) < 0) {
			status = error_prefix(error, reader->name);
			break;
		}
	reader_close(reader);
	return status;
}

bool unspool_heap_holds(const struct unspool_heap *heap, uint64_t allocation)
{
	return table_get_number(&heap->held, allocation);
}

uint64_t unspool_heap_unsure(const struct unspool_heap *heap)
{
	return heap->unsure;
}

void unspool_heap_free(struct unspool_heap *heap)
{
	if (!heap)
		return;
	vector_for_each (series, &heap->series)
		table_free(&series->held);
	free(heap->series.items);
	table_free(&heap->numbers);
	table_free(&heap->held);
	free(heap);
}
