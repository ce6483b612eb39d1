#include "unwind/sinks/rendered.h"

#define RENDERED_LIMIT (16 * MIB)

struct rendered {
	struct table by_key;
	struct arena arena;
};

struct text {
	size_t size;
	char bytes[];
};

int rendered_begin(struct sink *sink, struct unspool_error *error)
{
	sink->state = calloc(1, sizeof(struct rendered));
	return sink->state ? 0 : fail_memory(error);
}

static void forget(struct rendered *rendered)
{
	table_free(&rendered->by_key);
	arena_free(&rendered->arena);
}

void rendered_release(void *state)
{
	forget(state);
	free(state);
}

static uint64_t key_of(const struct unspool_frame *frame)
{
	return frame->key ^ (uint64_t)frame->method << 56;
}

void rendered_add(struct sink *sink, const struct unspool_frame *frame,
		  void (*render)(struct buffer *out, const struct unspool_frame *frame))
{
	struct rendered *rendered = sink->state;
	struct text *known = table_get(&rendered->by_key, key_of(frame));
	size_t start = sink->out.size;

	if (known) {
		buffer_add(&sink->out, known->bytes, known->size);
		return;
	}
	if (rendered->arena.total > RENDERED_LIMIT)
		forget(rendered);
	render(&sink->out, frame);
	known = arena_alloc(&rendered->arena, sizeof(*known) + sink->out.size - start);
	if (sink->out.failed || !known || !table_put(&rendered->by_key, key_of(frame), known)) {
		sink->out.failed = true;
		return;
	}
	known->size = sink->out.size - start;
	memcpy(known->bytes, sink->out.data + start, known->size);
}
