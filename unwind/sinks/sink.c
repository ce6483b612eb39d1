#include "unwind/sinks/sink.h"

#include "formats/base/file.h"
#include "formats/recording/command.h"

#define WRITE_SIZE (128 * KIB)

const struct sink_format *const sink_formats[] = {
	&text_format,  &jsonl_format, &folded_format, &perf_script_format,
	&pprof_format, &html_format,  &trace_format,  NULL,
};

const struct sink_format *sink_format_named(const char *name)
{
	for (size_t i = 0; sink_formats[i]; i++)
		if (strcasecmp(sink_formats[i]->name, name) == 0)
			return sink_formats[i];
	return NULL;
}

const struct sink_format *sink_format_of_path(const char *path)
{
	size_t size = strlen(path);

	for (size_t i = 0; sink_formats[i]; i++)
		for (const char *const *ending = sink_formats[i]->extensions; *ending; ending++)
			if (strcasecmp(path + size - MIN(size, strlen(*ending)), *ending) == 0)
				return sink_formats[i];
	return NULL;
}

int sink_flush(struct sink *sink, struct unspool_error *error)
{
	if (sink->out.failed)
		return fail_memory(error);
	if (!sink->output)
		return 0;
	TRY(file_write(sink->output->fd, sink->output->name, sink->out.data, sink->out.size,
		       error));
	sink->out.size = 0;
	return 0;
}

int sink_drain(struct sink *sink, struct unspool_error *error)
{
	return sink->out.size >= WRITE_SIZE || sink->out.failed ? sink_flush(sink, error) : 0;
}

static void keep_private(struct sink *sink)
{
	if (sink->output)
		output_keep_private(sink->output);
}

int sink_begin(struct sink *sink, struct unspool_error *error)
{
	return sink->format->begin ? sink->format->begin(sink, error) : 0;
}

int sink_add(struct sink *sink, const struct unspool_stack *stack, struct unspool_error *error)
{
	/* These are shown unasked. */
	if (sink->format->shows_contents &&
	    (stack->sample->string_count || stack->sample->has_returned))
		keep_private(sink);
	sink->format->add(sink, stack);
	return sink_drain(sink, error);
}

static bool has_arguments(const struct profile *profile)
{
	for (size_t i = 0; profile && i < profile->sources.count; i++)
		if (command_has_arguments(profile->sources.items[i].command ?: ""))
			return true;
	return false;
}

int sink_finish(struct sink *sink, const struct sums *sums, struct unspool_error *error)
{
	if (sink->format->shows_sources &&
	    (has_arguments(sums->profile) || has_arguments(sums->before)))
		keep_private(sink);
	if (sink->format->finish)
		TRY(sink->format->finish(sink, sums, error));
	return sink_flush(sink, error);
}

int sink_write_sums(struct sink *sink, const struct sums *sums, struct unspool_error *error)
{
	TRY(sink_begin(sink, error));
	return sink_finish(sink, sums, error);
}

void sink_free(struct sink *sink)
{
	if (sink->state)
		sink->format->release(sink->state);
	sink->state = NULL;
	buffer_free(&sink->out);
}
