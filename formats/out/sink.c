#include "formats/out/sink.h"

#include "formats/base/file.h"

#define WRITE_SIZE (128 * KIB)
#define RENDERED_LIMIT (16 * MIB)

static const struct sink_format *const formats[] = {
	&text_format, &jsonl_format, &folded_format,
	&html_format, &pprof_format, &perf_script_format,
};

const struct sink_format *sink_format_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (strcasecmp(formats[i]->name, name) == 0)
			return formats[i];
	return NULL;
}

const struct sink_format *sink_format_of_path(const char *path)
{
	size_t size = strlen(path);

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		for (size_t k = 0;
		     k < ARRAY_SIZE(formats[i]->extensions) && formats[i]->extensions[k]; k++)
			if (strcasecmp(path + size - MIN(size, strlen(formats[i]->extensions[k])),
				       formats[i]->extensions[k]) == 0)
				return formats[i];
	return NULL;
}

int sink_flush(struct sink *sink, struct unspool_error *error)
{
	if (sink->out.failed)
		return fail_memory(error);
	if (sink->fd < 0)
		return 0;
	TRY(file_write(sink->fd, sink->name, sink->out.data, sink->out.size, error));
	sink->out.size = 0;
	return 0;
}

int sink_drain(struct sink *sink, struct unspool_error *error)
{
	return sink->out.size >= WRITE_SIZE || sink->out.failed ? sink_flush(sink, error) : 0;
}

static int add_to_profile(struct sink *sink, const struct unspool_stack *stack,
			  struct unspool_error *error)
{
	sink->profile.by_thread = sink->format->shows_threads;

	int entry = profile_add(&sink->profile, stack, 1, error);

	if (entry < 0)
		return entry;
	if (sink->format->shows_times &&
	    !timeline_add(&sink->timeline, &sink->profile, entry, stack->sample))
		return fail_memory(error);
	return 0;
}

int sink_add(struct sink *sink, const struct unspool_stack *stack, struct unspool_error *error)
{
	if (!sink->format->write_stack)
		return add_to_profile(sink, stack, error);
	sink->format->write_stack(sink, stack);
	return sink_drain(sink, error);
}

int sink_finish(struct sink *sink, struct unspool_error *error)
{
	if (sink->format->write_profile)
		TRY(sink->format->write_profile(sink, error));
	return sink_flush(sink, error);
}

static void forget_rendered(struct sink *sink)
{
	table_free(&sink->rendered);
	arena_free(&sink->arena);
}

void sink_free(struct sink *sink)
{
	buffer_free(&sink->out);
	profile_free(&sink->profile);
	timeline_free(&sink->timeline);
	forget_rendered(sink);
}

struct rendered {
	size_t size;
	char text[];
};

void sink_add_rendered(struct sink *sink, const struct unspool_frame *frame,
		       void (*render)(struct buffer *out, const struct unspool_frame *frame))
{
	struct rendered *known = table_get(&sink->rendered, frame->key);
	size_t start = sink->out.size;

	if (known) {
		buffer_add(&sink->out, known->text, known->size);
		return;
	}
	if (sink->arena.total > RENDERED_LIMIT)
		forget_rendered(sink);
	render(&sink->out, frame);
	known = arena_alloc(&sink->arena, sizeof(*known) + sink->out.size - start);
	if (sink->out.failed || !known || !table_put(&sink->rendered, frame->key, known)) {
		sink->out.failed = true;
		return;
	}
	known->size = sink->out.size - start;
	memcpy(known->text, sink->out.data + start, known->size);
}
