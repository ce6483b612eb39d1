#include "formats/in/spool/spool.h"

#include <sys/stat.h>

/* Returns 0 after the last. */
static uint64_t take_id(struct cursor *content)
{
	while (cursor_left(content)) {
		struct cursor fields;
		uint64_t id = spool_take_record(content, &fields) == SPOOL_RECORD_PENDING
				      ? cursor_u64(&fields)
				      : 0;

		if (id)
			return id;
	}
	return 0;
}

int spool_pending_add(struct spool_pending *pending, struct reader *reader,
		      const struct spool_chunk *chunk, const struct buffer *content,
		      struct unspool_error *error)
{
	pending->progress_ns = MAX(pending->progress_ns, spool_label_progress(&chunk->label));
	if (!content)
		return 0;
	TRY_ALLOC(vector_push(&pending->chunks, (struct pending_chunk){.chunk = *chunk}), error);

	struct cursor rest = cursor_over(content->data, content->size);

	for (uint64_t id; (id = take_id(&rest));) {
		if (pending->places.count == SPOOL_PENDING_LIMIT) {
			reader_damage(reader,
				      "more than the limit of %d waits and calls are under way at "
				      "once: the rest are left out",
				      SPOOL_PENDING_LIMIT);
			break;
		}
		TRY_ALLOC(table_put_number(&pending->places, id, pending->chunks.count), error);
	}
	return 0;
}

void spool_pending_break(struct spool_pending *pending)
{
	while (pending->ended < pending->chunks.count)
		pending->chunks.items[pending->ended++].until_ns = pending->progress_ns;
	pending->progress_ns = 0;
}

/* A piece starts with the calls that it takes over, and then its first mark of progress. */
static int settle_taken_over(struct spool_pending *pending, const struct reader *piece,
			     uint64_t since_ns, struct unspool_error *error)
{
	CLEANUP(spool_unpacker_free) struct spool_unpacker unpacker = {0};
	CLEANUP(buffer_free) struct buffer content = {0};
	struct spool_chunk chunk = {0}, mark = {0};

	while (spool_label_progress(&mark.label) <= since_ns) {
		if (spool_label_progress(&mark.label))
			chunk = mark;

		int found = spool_chunk_next(piece, &mark, piece->size, error);

		if (found <= 0)
			return found;
	}
	while (spool_chunk_next(piece, &chunk, mark.start, error) > 0 && chunk.start < mark.start) {
		if (chunk.label.kind != SPOOL_CHUNK_PENDING)
			continue;
		TRY(spool_chunk_unpack(piece, &chunk, &unpacker, &content, error));

		struct cursor rest = cursor_over(content.data, content.size);

		for (uint64_t id; (id = take_id(&rest));)
			spool_pending_settle(pending, id);
	}
	return 0;
}

/* A pipe can be read only once. What is wrong with a file is told when its own turn comes. */
static int consult(struct spool_pending *pending, const char *path, uint64_t since_ns,
		   struct unspool_error *error)
{
	struct reader *piece;
	struct stat entry;

	if (!strcmp(path, "-") || stat(path, &entry) < 0 || !S_ISREG(entry.st_mode))
		return 0;

	int status = reader_open(path, &piece, error);

	if (status == 0) {
		if (piece->format == &spool_format)
			status = settle_taken_over(pending, piece, since_ns, error);
		reader_close(piece);
	}
	return status == UNSPOOL_ERROR_MEMORY ? status : 0;
}

/* As a rule only one is opened: the next by name, or else a neighbour in the list. */
static int consult_other_inputs(struct spool_pending *pending, const struct reader *reader,
				uint64_t since_ns, struct unspool_error *error)
{
	const char *const *all_paths = reader->all_paths;
	const size_t count = reader->all_path_count;
	size_t own = 0, next = count;

	for (size_t i = 0; i < count; i++) {
		const int order = strcmp(all_paths[i], reader->name);

		if (order == 0)
			own = i;
		else if (order > 0 && (next == count || strcmp(all_paths[i], all_paths[next]) < 0))
			next = i;
	}
	if (next < count)
		TRY(consult(pending, all_paths[next], since_ns, error));
	for (size_t step = 1; step <= count && pending->places.count; step++) {
		const size_t i = (step % 2 ? own + count - step / 2 : own + step / 2) % count;

		if (i != next && strcmp(all_paths[i], reader->name) != 0)
			TRY(consult(pending, all_paths[i], since_ns, error));
	}
	return 0;
}

int spool_pending_close(struct spool_pending *pending, const struct reader *reader,
			bool is_finished, struct unspool_error *error)
{
	uint64_t since_ns = 0;

	spool_pending_break(pending);
	if (!pending->places.count)
		return 0;
	table_for_each (slot, &pending->places)
		since_ns = MAX(since_ns, pending->chunks.items[slot->number - 1].until_ns);
	if (is_finished)
		TRY(consult_other_inputs(pending, reader, since_ns, error));
	table_for_each (slot, &pending->places)
		pending->chunks.items[slot->number - 1].is_needed = true;
	return 0;
}

const struct spool_chunk *spool_pending_next(struct spool_pending *pending)
{
	while (pending->taken < pending->chunks.count)
		if (pending->chunks.items[pending->taken++].is_needed)
			return &pending->chunks.items[pending->taken - 1].chunk;
	return NULL;
}

bool spool_pending_complete(struct spool_pending *pending, struct event *event)
{
	const struct pending stated = event->pending;
	uint64_t until_ns = pending->chunks.items[pending->taken - 1].until_ns;

	if (!stated.id || table_get_number(&pending->places, stated.id) != pending->taken ||
	    until_ns <= stated.start_ns)
		return false;
	spool_pending_settle(pending, stated.id);
	event->pending = (struct pending){0};
	if (event->sample.wall_time_ns)
		event->sample.wall_time_ns += until_ns - event->time_ns;
	event->time_ns = event->sample.time_ns = until_ns;
	if (event->sample.unreturned)
		event->sample.duration_ns = until_ns - stated.start_ns;
	else
		event->sample.weight = until_ns - stated.start_ns;
	return true;
}

void spool_pending_free(struct spool_pending *pending)
{
	free(pending->chunks.items);
	table_free(&pending->places);
}
