#include "formats/out/spool_writer.h"

#include "formats/kernel_symbols.h"
#include "formats/tasks.h"

struct spool_writer {
	struct spool_file *file;
	struct recording recording;
	struct spool_compressor compressor;
	struct tasks tasks;
	struct kernel_symbols kernel;

	/* The chunk being built. Whatever has `chunk` as its mark has been stated in it. */
	uint64_t chunk;
	struct buffer content;
	struct table event_types; /* hash of name and unit -> number + 1 */
	uint64_t time_ns;
	uint32_t sample_count;
	bool dirty;
};

static void start_chunk(struct spool_writer *writer)
{
	const struct recording *recording = &writer->recording;
	struct buffer *out = &writer->content;

	writer->chunk++;
	writer->time_ns = 0;
	writer->sample_count = 0;
	table_free(&writer->event_types);
	out->size = 0;

	size_t start = spool_record_begin(out, SPOOL_RECORD_HEADER);

	buffer_add_uleb(out, SPOOL_VERSION);
	buffer_add_uleb(out, recording->machine);
	buffer_add_uleb(out, recording->page_size);
	buffer_add_uleb(out, recording->pac_known);
	buffer_add_uleb(out, recording->pac_mask);
	buffer_add_uleb(out, recording->clock_base_ns);
	buffer_add_string(out, recording->kernel_release);
	buffer_add_string(out, recording->host);
	buffer_add_string(out, recording->recorder);
	spool_record_end(out, start);
}

int spool_writer_new(struct spool_file *file, const struct recording *recording, int level,
		     struct spool_writer **writer, struct unspool_error *error)
{
	*writer = calloc(1, sizeof(**writer));
	if (!*writer)
		return fail_memory(error);
	(*writer)->file = file;
	(*writer)->recording = *recording;
	(*writer)->compressor.level = level;
	(*writer)->dirty = true;
	start_chunk(*writer);
	return 0;
}

static size_t begin_event(struct spool_writer *writer, enum spool_record type,
			  const struct event *event)
{
	size_t start = spool_record_begin(&writer->content, type);

	buffer_add_sleb(&writer->content, (int64_t)(event->time_ns - writer->time_ns));
	buffer_add_uleb(&writer->content, event->pid);
	buffer_add_uleb(&writer->content, event->tid);
	writer->time_ns = event->time_ns;
	return start;
}

static void add_map_fields(struct buffer *out, const struct unspool_map *map)
{
	buffer_add_uleb(out, map->start);
	buffer_add_uleb(out, map->end - map->start);
	buffer_add_uleb(out, map->offset);
	buffer_add_uleb(out, map->elf_offset);
	buffer_add_uleb(out, map->executable | map->id.is_hash << 1);
	buffer_add_uleb(out, map->id.size);
	buffer_add(out, map->id.bytes, map->id.size);
	buffer_add_string(out, map->path);
}

/* Any event but a sample or a gap. */
static void add_record(struct spool_writer *writer, const struct event *event)
{
	static const enum spool_record types[] = {
		[EVENT_MAP] = SPOOL_RECORD_MAP,
		[EVENT_FORK] = SPOOL_RECORD_FORK,
		[EVENT_EXEC] = SPOOL_RECORD_EXEC,
		[EVENT_SNAPSHOT] = SPOOL_RECORD_SNAPSHOT,
		[EVENT_EXIT] = SPOOL_RECORD_EXIT,
		[EVENT_NAME] = SPOOL_RECORD_NAME,
		[EVENT_LOSS] = SPOOL_RECORD_LOSS,
		[EVENT_KERNEL_SYMBOL] = SPOOL_RECORD_KERNEL_SYMBOL,
	};
	struct buffer *out = &writer->content;
	size_t start = begin_event(writer, types[event->kind], event);

	switch (event->kind) {
	case EVENT_MAP:
		add_map_fields(out, &event->map);
		break;
	case EVENT_FORK:
		buffer_add_uleb(out, event->parent.pid);
		buffer_add_uleb(out, event->parent.tid);
		break;
	case EVENT_NAME:
		buffer_add_string(out, event->name);
		break;
	case EVENT_LOSS:
		buffer_add_uleb(out, event->loss.kind);
		buffer_add_uleb(out, event->loss.count);
		break;
	case EVENT_KERNEL_SYMBOL:
		buffer_add_uleb(out, event->symbol.start);
		buffer_add_uleb(out, event->symbol.end - event->symbol.start);
		buffer_add_string(out, event->symbol.name);
		buffer_add_string(out, event->symbol.module);
		break;
	default:
		break;
	}
	spool_record_end(out, start);
}

/* Sets a mark to the current chunk, and says whether that is news. */
static bool first_in_chunk(const struct spool_writer *writer, uint64_t *mark)
{
	bool first = *mark != writer->chunk;

	*mark = writer->chunk;
	return first;
}

static void state_context(struct spool_writer *writer, struct thread *thread,
			  const struct unspool_sample *sample)
{
	struct event event = {.kind = EVENT_SNAPSHOT,
			      .time_ns = sample->time_ns,
			      .pid = sample->pid,
			      .tid = sample->tid};

	if (first_in_chunk(writer, &thread->process->mark)) {
		add_record(writer, &event);
		event.kind = EVENT_MAP;
		vector_for_each (map, &thread->process->maps) {
			event.map = *map;
			add_record(writer, &event);
		}
	}
	if (first_in_chunk(writer, &thread->mark) && thread->name) {
		event.kind = EVENT_NAME;
		event.name = thread->name;
		add_record(writer, &event);
	}
	for (size_t i = 0; i < sample->kernel_chain.count; i++) {
		struct known_symbol *known =
			kernel_symbols_find(&writer->kernel, sample->kernel_chain, i);

		if (known && first_in_chunk(writer, &known->mark)) {
			event.kind = EVENT_KERNEL_SYMBOL;
			event.symbol = known->symbol;
			add_record(writer, &event);
		}
	}
}

/* Returns the number of the sample's event type in this chunk, stating it if it is new. */
static uint64_t state_event_type(struct spool_writer *writer, const struct unspool_sample *sample)
{
	uint64_t key = hash_text(sample->unit, sample->event);
	uint64_t number = table_get_number(&writer->event_types, key);

	if (number)
		return number - 1;
	number = writer->event_types.count;
	if (!table_put_number(&writer->event_types, key, number + 1))
		writer->content.failed = true;

	size_t start = spool_record_begin(&writer->content, SPOOL_RECORD_EVENT_TYPE);

	buffer_add_uleb(&writer->content, sample->unit);
	buffer_add_string(&writer->content, sample->event);
	spool_record_end(&writer->content, start);
	return number;
}

static void add_words(struct buffer *out, struct unspool_words words)
{
	buffer_add_uleb(out, words.count);
	buffer_add(out, words.data, 8 * words.count);
}

static void add_sample_fields(struct buffer *out, const struct unspool_sample *sample)
{
	uint64_t previous = 0;

	buffer_add_uleb(out, sample->weight);
	buffer_add_uleb(out, sample->flags & ~UNSPOOL_SAMPLE_PAC_KNOWN);
	buffer_add_uleb(out, (unsigned)sample->signal);
	buffer_add_uleb(out, sample->registers.layout);
	buffer_add_uleb(out, sample->registers.mask);
	add_words(out, sample->registers.values);
	add_words(out, sample->kernel_chain);
	add_words(out, sample->user_chain);
	add_words(out, sample->arguments);
	buffer_add_uleb(out, sample->string_count);
	for (size_t i = 0; i < sample->string_count; i++) {
		buffer_add_uleb(out, sample->strings[i].argument);
		buffer_add_string(out, sample->strings[i].text);
	}
	/* Outermost first: the outer frames repeat from sample to sample, the inner ones don't. */
	buffer_add_uleb(out, sample->span_count);
	for (size_t i = sample->span_count; i-- > 0;) {
		const struct unspool_span *span = &sample->spans[i];

		buffer_add_sleb(out, (int64_t)(previous - span->address));
		buffer_add_uleb(out, span->size);
		buffer_add(out, span->data, span->size);
		previous = span->address;
	}
}

static int add_sample(struct spool_writer *writer, const struct event *event,
		      struct unspool_error *error)
{
	const struct unspool_sample *sample = &event->sample;
	struct thread *thread = tasks_thread(&writer->tasks, event->pid, event->tid);

	if (!thread)
		return fail_memory(error);
	if (sample->registers.layout == UNSPOOL_REGISTERS_NAMED)
		return fail_usage(error, "a spool file can't hold registers by name");
	state_context(writer, thread, sample);

	uint64_t type = state_event_type(writer, sample);
	size_t start = begin_event(writer, SPOOL_RECORD_SAMPLE, event);

	buffer_add_uleb(&writer->content, type);
	add_sample_fields(&writer->content, sample);
	spool_record_end(&writer->content, start);
	writer->sample_count++;
	return 0;
}

int spool_writer_add(struct spool_writer *writer, const struct event *event,
		     struct unspool_error *error)
{
	TRY(tasks_apply(&writer->tasks, event, error));
	if (event->kind == EVENT_KERNEL_SYMBOL)
		return kernel_symbols_add(&writer->kernel, &event->symbol) ? 0 : fail_memory(error);
	if (event->kind == EVENT_SAMPLE)
		TRY(add_sample(writer, event, error));
	else
		add_record(writer, event);
	writer->dirty = true;
	if (writer->content.failed)
		return fail_memory(error);
	return writer->content.size >= SPOOL_CHUNK_TARGET ? spool_writer_flush(writer, error) : 0;
}

void spool_writer_forget(struct spool_writer *writer)
{
	tasks_free(&writer->tasks);
	writer->tasks = (struct tasks){0};
}

static int write_chunk(struct spool_writer *writer, uint8_t flags, struct unspool_error *error)
{
	struct spool_label label = {
		.kind = SPOOL_CHUNK_EVENTS, .flags = flags, .sample_count = writer->sample_count};
	int status =
		spool_file_write(writer->file, &writer->compressor, label, &writer->content, error);

	start_chunk(writer);
	writer->dirty = flags & SPOOL_CHUNK_CLOSES; /* the next file needs a header */
	return status;
}

int spool_writer_flush(struct spool_writer *writer, struct unspool_error *error)
{
	return writer->dirty ? write_chunk(writer, 0, error) : 0;
}

int spool_writer_finish(struct spool_writer *writer, struct unspool_error *error)
{
	/* In a chunk of its own, so that a file which lacks just its last bytes lacks no samples.
	 */
	TRY(spool_writer_flush(writer, error));
	return write_chunk(writer, SPOOL_CHUNK_CLOSES, error);
}

struct tasks *spool_writer_tasks(struct spool_writer *writer)
{
	return &writer->tasks;
}

void spool_writer_free(struct spool_writer *writer)
{
	if (!writer)
		return;
	spool_compressor_free(&writer->compressor);
	tasks_free(&writer->tasks);
	kernel_symbols_free(&writer->kernel);
	buffer_free(&writer->content);
	table_free(&writer->event_types);
	free(writer);
}
