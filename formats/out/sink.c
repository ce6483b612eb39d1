#include "formats/out/sink.h"

#include "formats/base/file.h"

#define WRITE_SIZE (128 * KIB)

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

int sink_begin(struct sink *sink, struct unspool_error *error)
{
	return sink->format->begin ? sink->format->begin(sink, error) : 0;
}

int sink_add(struct sink *sink, const struct unspool_stack *stack, struct unspool_error *error)
{
	sink->format->add(sink, stack);
	return sink_drain(sink, error);
}

int sink_finish(struct sink *sink, const struct sums *sums, struct unspool_error *error)
{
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
