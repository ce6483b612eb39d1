#include "capture/sources/bpf/surroundings.h"

#include "formats/base/cursor.h"
#include "formats/recording/sample.h"

static void free_held(struct buffer **held)
{
	buffer_free(*held);
	free(*held);
}

int surroundings_take(struct surroundings *surroundings, const struct wire_memory *memory,
		      struct unspool_error *error)
{
	struct buffer *held = table_get(&surroundings->waiting, memory->task);

	if (!held) {
		held = calloc(1, sizeof(*held));
		if (!held || !table_put(&surroundings->waiting, memory->task, held)) {
			free(held);
			return fail_memory(error);
		}
	}
	buffer_add(held, &memory->span, sizeof(memory->span));
	buffer_add(held, memory->bytes, memory->span.size);
	return held->failed ? fail_memory(error) : 0;
}

/* A word may lie across the edge between two spans, so those that touch become one. */
static int join(struct surroundings *surroundings, struct unspool_error *error)
{
	struct unspool_span *spans = surroundings->spans.items;
	size_t count = spans_put_in_order(spans, surroundings->spans.count), size = 0, kept = 0;

	for (size_t i = 0; i < count; i++)
		size += spans[i].size;

	uint8_t *to = buffer_reserve(&surroundings->bytes, size + 1);

	if (!to)
		return fail_memory(error);
	for (size_t i = 0; i < count; i++) {
		struct unspool_span span = spans[i];

		span.data = memcpy(to, span.data, span.size);
		to += span.size;
		if (kept && spans[kept - 1].address + spans[kept - 1].size == span.address)
			spans[kept - 1].size += span.size;
		else
			spans[kept++] = span;
	}
	surroundings->spans.count = kept;
	return 0;
}

int surroundings_add_to(struct surroundings *surroundings, uint64_t task,
			struct unspool_sample *sample, struct unspool_error *error)
{
	if (!table_get(&surroundings->waiting, task))
		return 0;

	CLEANUP(free_held) struct buffer *held = table_get(&surroundings->waiting, task);

	table_remove(&surroundings->waiting, task);
	surroundings->spans.count = 0;
	for (size_t i = 0; i < sample->span_count; i++)
		if (!vector_push(&surroundings->spans, sample->spans[i]))
			return fail_memory(error);
	for (struct cursor rest = cursor_over(held->data, held->size); cursor_left(&rest);) {
		struct unspool_span span = {.address = cursor_u64(&rest)};

		span.size = cursor_u64(&rest);
		span.data = cursor_take(&rest, span.size);
		if (!vector_push(&surroundings->spans, span))
			return fail_memory(error);
	}
	TRY(join(surroundings, error));
	sample->spans = surroundings->spans.items;
	sample->span_count = surroundings->spans.count;
	return 0;
}

void surroundings_free(struct surroundings *surroundings)
{
	table_for_each (slot, &surroundings->waiting)
		free_held(&(struct buffer *){slot->pointer});
	table_free(&surroundings->waiting);
	free(surroundings->spans.items);
	buffer_free(&surroundings->bytes);
}
