/*
 * Reads perf.data: a file, or the folder that --threads writes. Files are mapped, so the stack
 * bytes that no unwinder asks for are never read or copied.
 */
#include "formats/base/id.h"
#include "formats/in/perf/records.h"
#include "formats/in/perf/stream.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#define MAIN_FILE "data"
/* Mapped pages are given back each time this many bytes of records have been visited. */
#define RESIDENT_BYTES (16 * MIB)

struct part {
	struct perf_stream stream;
	uint64_t time; /* of the last record read */
	bool ended;
};

struct perf_reader {
	struct perf_header header;
	VECTOR(struct part) parts; /* the one with the header comes first */
	struct perf_queue queue;
	struct perf_records records;
	size_t events_given;
	size_t visited;
	bool ended;
};

static bool has_magic(struct cursor head)
{
	const uint8_t *magic = cursor_take(&head, PERF_MAGIC_SIZE);

	return magic && (memcmp(magic, PERF_MAGIC, PERF_MAGIC_SIZE) == 0 ||
			 memcmp(magic, PERF_MAGIC_SWAPPED, PERF_MAGIC_SIZE) == 0);
}

static bool perf_claims(const struct reader *reader)
{
	if (!reader->is_folder)
		return false;

	struct unspool_error ignored;
	uint8_t magic[PERF_MAGIC_SIZE];
	AUTO_CLOSE int fd = reader_open_part(reader, MAIN_FILE, &ignored);

	return fd >= 0 && file_read_at(fd, MAIN_FILE, 0, magic, sizeof(magic), &ignored) == 0 &&
	       has_magic(cursor_over(magic, sizeof(magic)));
}

static int add_part(struct reader *reader, int fd, const char *label, struct unspool_error *error)
{
	struct perf_reader *perf = reader->state;

	perf_host_note_times(&perf->records.host, fd);
	label = strings_intern(&reader->strings, label);
	TRY_ALLOC(label && vector_push(&perf->parts, (struct part){.stream.label = label}), error);

	struct perf_stream *stream = &perf->parts.items[perf->parts.count - 1].stream;

	TRY(blob_map_whole(&stream->file, fd, reader->name, error));
	stream->rest = cursor_over(stream->file.data, stream->file.size);
	return 0;
}

static int add_named_part(struct reader *reader, const char *name, struct unspool_error *error)
{
	AUTO_CLOSE int fd = reader_open_part(reader, name, error);
	char label[NAME_MAX + 3];

	TRY(fd);
	snprintf(label, sizeof(label), "%s: ", name);
	return add_part(reader, fd, label, error);
}

static bool is_numbered_part(const char *name)
{
	const char *number = name + strlen(MAIN_FILE ".");

	return starts_with(name, MAIN_FILE ".") && *number && !number[strspn(number, "0123456789")];
}

static int add_folder(struct reader *reader, struct unspool_error *error)
{
	AUTO_FREE struct part_names names = {0};

	TRY(reader_list_parts(reader, reader->name, is_numbered_part, &names, error));
	TRY(add_named_part(reader, MAIN_FILE, error));
	vector_for_each (name, &names.list)
		TRY(add_named_part(reader, *name, error));
	return 0;
}

static int perf_open(struct reader *reader, struct unspool_error *error)
{
	struct perf_reader *perf = reader->state;

	reader->version = 2;
	perf->records.reader = reader;
	perf->records.header = &perf->header;
	TRY(perf_host_init(&perf->records.host, error));
	TRY(reader->is_folder ? add_folder(reader, error)
			      : add_part(reader, reader->fd, "", error));

	struct perf_stream *first = &perf->parts.items[0].stream;
	const struct perf_header *header = &perf->header;

	TRY(perf_header_read(&perf->header, reader, first->rest, error));
	first->rest = cursor_over(first->file.data + header->data_start,
				  header->data_end - header->data_start);
	first->may_end_in_text = header->is_pipe;
	perf->records.kernel.id = perf_header_build_id(header, PERF_KERNEL_NAME);
	return 0;
}

static void note_visit(struct perf_reader *perf, size_t size)
{
	perf->visited += size;
	if (perf->visited < RESIDENT_BYTES)
		return;
	perf->visited = 0;
	vector_for_each (part, &perf->parts)
		madvise(part->stream.file.data, part->stream.file.size, MADV_DONTNEED);
}

static int enqueue(struct perf_reader *perf, struct part *part, const struct perf_record *record,
		   struct unspool_error *error)
{
	struct perf_queued queued = {
		.body = record->body.at, .misc = record->misc, .type = (uint8_t)record->type};
	size_t size = cursor_left(&record->body);

	if (!perf_record_source(&perf->header, record, &queued.source)) {
		perf->records.malformed++;
		return 0;
	}

	const struct perf_event_attr *attr = &perf->header.sources.items[queued.source].attr;

	queued.time = perf_record_time(attr, record);
	/* Without a time of its own, a record stays behind the one before it. */
	if (!(attr->sample_type & PERF_SAMPLE_TIME) || (!attr->sample_id_all && !queued.time))
		queued.time = part->time;
	part->time = queued.time;
	TRY_ALLOC(perf_deferred_preview(&perf->records.deferred, attr, *record, queued.time),
		  error);
	queued.is_copy = !perf_stream_holds(&part->stream, record);
	if (queued.is_copy)
		queued.body = perf_record_copy(attr, record, &size);
	queued.size = (uint16_t)size;
	return queued.body && perf_queue_add(&perf->queue, queued) ? 0 : fail_memory(error);
}

static struct part *part_furthest_behind(const struct perf_reader *perf)
{
	struct part *behind = NULL;

	vector_for_each (part, &perf->parts)
		if (!part->ended && (!behind || part->time < behind->time))
			behind = part;
	return behind;
}

static int read_record(struct reader *reader, struct part *part, struct unspool_error *error)
{
	struct perf_reader *perf = reader->state;
	struct perf_record record;
	size_t left = cursor_left(&part->stream.rest);
	int status = perf_stream_next(&part->stream, reader, &record, error);

	part->ended = status == 0;
	if (status <= 0)
		return status;
	note_visit(perf, left - cursor_left(&part->stream.rest));
	reader->progress = 1 - (double)left / (double)part->stream.file.size;
	perf_catalog_note_record(&perf->header.catalog, reader, record.type, record.misc);
	if (perf_records_wanted(record.type))
		return enqueue(perf, part, &record, error);
	if (record.type == PERF_TOOL_FINISHED_ROUND && perf->parts.count == 1)
		perf_queue_end_round(&perf->queue);
	return perf_header_follow(&perf->header, reader, record, error);
}

static int finish(struct reader *reader, struct unspool_error *error)
{
	struct perf_reader *perf = reader->state;

	perf->ended = true;
	if (!perf->header.sources.count)
		return fail(error,
			    "%s ends before it describes any event; did perf record fail to start?",
			    reader->name);
	perf_records_report(&perf->records);
	return 0;
}

/* Reads on until a sample's deferred chain has come, or there is no room to wait for it. */
static int await_chain(struct reader *reader, const struct perf_sample *sample,
		       struct unspool_error *error)
{
	struct perf_reader *perf = reader->state;

	for (struct part *part;
	     !perf_deferred_find(&perf->records.deferred, sample->sample.tid, sample->cookie) &&
	     !perf_queue_is_full(&perf->queue) && (part = part_furthest_behind(perf));)
		TRY(read_record(reader, part, error));
	return 0;
}

static int decode_next(struct reader *reader, struct unspool_error *error)
{
	struct perf_reader *perf = reader->state;

	for (struct part *part;
	     !perf_queue_is_ripe(&perf->queue) && (part = part_furthest_behind(perf));)
		TRY(read_record(reader, part, error));

	const struct perf_queued *queued = perf_queue_take(&perf->queue);

	if (!queued)
		return finish(reader, error);

	struct perf_record record = {queued->type, queued->misc,
				     cursor_over(queued->body, queued->size)};

	note_visit(perf, queued->is_copy ? 0 : queued->size);
	reader->memory_is_stable = !queued->is_copy;
	perf->events_given = 0;
	perf->records.events.count = 0;
	if (record.type == PERF_RECORD_SAMPLE) {
		struct perf_sample *sample = &perf->records.sample;

		if (!perf_sample_decode(&perf->header.sources.items[queued->source], &record,
					sample)) {
			perf->records.malformed++;
			return 0;
		}
		if (sample->is_deferred)
			TRY(await_chain(reader, sample, error));
	}
	return perf_records_decode(&perf->records, &perf->header.sources.items[queued->source],
				   record, queued->time, error);
}

static int perf_next(struct reader *reader, struct event *event, struct unspool_error *error)
{
	struct perf_reader *perf = reader->state;

	while (perf->events_given == perf->records.events.count) {
		if (perf->ended)
			return 0;
		TRY(decode_next(reader, error));
	}
	*event = perf->records.events.items[perf->events_given++];
	return 1;
}

static const struct own_file *find_own_symbols(const struct perf_reader *perf,
					       const struct file_request *request)
{
	return request->key.kind == ATTACHMENT_NAMES
		       ? own_symbols_file(&perf->header.own_symbols, request->map->path)
		       : NULL;
}

/* On offer are simpleperf's symbols, and this machine's vDSO to a map that has its ID. */
static uint64_t perf_find_file(const struct reader *reader, const struct file_request *request)
{
	const struct perf_reader *perf = reader->state;
	const struct unspool_id *id = &perf->records.host.vdso_id;
	const struct own_file *own = find_own_symbols(perf, request);

	if (own)
		return hash_mix(hash_mix(own->hash, request->map->offset), request->map->start) | 1;
	return !reader->ignores_host && request->key.kind == ATTACHMENT_ELF && id->size &&
			       id_equal(id, &request->key.id)
		       ? id_hash(id) | 1
		       : 0;
}

static int perf_load_file(const struct reader *reader, const struct file_request *request,
			  struct blob *content, struct unspool_error *error)
{
	const struct perf_reader *perf = reader->state;
	const struct own_file *own = find_own_symbols(perf, request);

	if (own)
		return own_file_compose(own, request->map, content, error);
	return blob_copy(content, perf->records.host.vdso, error);
}

static void perf_close(struct reader *reader)
{
	struct perf_reader *perf = reader->state;

	perf_records_free(&perf->records);
	perf_queue_free(&perf->queue);
	vector_for_each (part, &perf->parts)
		perf_stream_free(&part->stream);
	free(perf->parts.items);
	perf_header_free(&perf->header);
}

const struct reader_format perf_format = {
	.name = "perf.data",
	.title = "perf.data",
	.has_magic = has_magic,
	.file_names = "*perf.data",
	.folder_parts = {MAIN_FILE, MAIN_FILE ".0"}, /* from perf record --threads */
	.claims = perf_claims,
	.state_size = sizeof(struct perf_reader),
	.open = perf_open,
	.next = perf_next,
	.find_file = perf_find_file,
	.load_file = perf_load_file,
	.close = perf_close,
};
