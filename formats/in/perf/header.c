#include "formats/in/perf/header.h"

#include "formats/base/id.h"
#include "formats/recording/command.h"

#include <inttypes.h>

#define PIPE_HEADER_SIZE 16
#define SECTION_SIZE 16
#define FEATURE_COUNT 256
#define BUILD_ID_SIZE 20
#define MISC_BUILD_ID_HAS_SIZE 0x8000
#define NOT_A_GUEST UINT32_MAX
#define UPDATE_NAME 2
#define SOURCE_LIMIT 65536

enum feature {
	FEATURE_BUILD_ID = 2,
	FEATURE_HOST = 3,
	FEATURE_RELEASE = 4,
	FEATURE_VERSION = 5,
	FEATURE_ARCH = 6,
	FEATURE_COMMAND = 11,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_FOLDER = 24,
	FEATURE_CLOCK = 29,
	FEATURE_SIMPLEPERF_FILES = 128,
	FEATURE_SIMPLEPERF_INFO = 129,
	FEATURE_SIMPLEPERF_FILE_MESSAGES = 132,
};

struct parser {
	struct perf_header *header;
	struct reader *reader;
	struct unspool_error *error;
};

static int keep(const struct parser *parser, const char *prefix, const char *text,
		const char **kept)
{
	char joined[512];

	if (!*text)
		return 0;
	snprintf(joined, sizeof(joined), "%s%s", prefix, text);
	*kept = strings_intern(&parser->reader->strings, joined);
	return *kept ? 0 : fail_memory(parser->error);
}

static const char *take_text(struct cursor *fields)
{
	struct cursor text = cursor_split(fields, cursor_u32(fields));

	return cursor_string(&text);
}

/* Takes an offset and a size, and returns that part of the file. */
static struct cursor take_section(struct cursor *fields, struct cursor file)
{
	cursor_take(&file, cursor_u64(fields));

	struct cursor section = cursor_split(&file, cursor_u64(fields));

	section.failed |= fields->failed;
	return section;
}

/* For files that have lost their names. */
static int name_by_number(const struct parser *parser, struct perf_source *source)
{
	static const char *const names[][7] = {
		[PERF_TYPE_HARDWARE] = {"cycles", "instructions", "cache-references",
					"cache-misses", "branches", "branch-misses", "bus-cycles"},
		[PERF_TYPE_SOFTWARE] = {"cpu-clock", "task-clock", "page-faults",
					"context-switches", "cpu-migrations", "minor-faults",
					"major-faults"},
	};
	uint64_t type = source->attr.type, config = source->attr.config;
	char name[64];

	if (type < ARRAY_SIZE(names) && config < ARRAY_SIZE(names[0]))
		return keep(parser, "", names[type][config], &source->name);
	snprintf(name, sizeof(name), "event-%" PRIu64 ":%#" PRIx64, type, config);
	return keep(parser, "", name, &source->name);
}

static int add_id(const struct parser *parser, uint64_t id, size_t index)
{
	TRY_ALLOC(table_put_number(&parser->header->source_by_id, id, index + 1), parser->error);
	return 0;
}

static int add_source(const struct parser *parser, struct cursor attr, struct cursor ids)
{
	struct perf_header *header = parser->header;
	struct perf_source source = {0};

	if (cursor_left(&attr) < PERF_ATTR_SIZE_VER0 || ids.failed)
		return fail(parser->error,
			    "%s: the description of an event is cut or damaged, so its samples "
			    "cannot be read",
			    parser->reader->name);
	if (header->sources.count == SOURCE_LIMIT)
		return fail(parser->error, "%s has more than the limit of %d events",
			    parser->reader->name, SOURCE_LIMIT);
	memcpy(&source.attr, attr.at, MIN(cursor_left(&attr), sizeof(source.attr)));
	header->registers |= source.attr.sample_regs_user;
	header->ring_has_maps[source.attr.write_backward] |=
		source.attr.mmap || source.attr.mmap2 || source.attr.comm || source.attr.task;
	perf_catalog_note_event(&header->catalog, parser->reader, &source.attr);
	TRY(name_by_number(parser, &source));
	while (cursor_left(&ids) >= 8)
		TRY(add_id(parser, cursor_u64(&ids), header->sources.count));
	return vector_push(&header->sources, source) ? 0 : fail_memory(parser->error);
}

static int add_build_id(const struct parser *parser, uint16_t misc, struct cursor fields)
{
	unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	/* perf inject gives some of the host's files a guest's mode, but not a guest's number. */
	bool is_guest =
		cursor_u32(&fields) != NOT_A_GUEST &&
		(mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER);
	const uint8_t *bytes = cursor_take(&fields, BUILD_ID_SIZE + 4);
	uint64_t key = hash_text(0, cursor_string(&fields));

	if (fields.failed || is_guest)
		return 0;

	size_t size = misc & MISC_BUILD_ID_HAS_SIZE ? MIN(bytes[BUILD_ID_SIZE], BUILD_ID_SIZE)
						    : BUILD_ID_SIZE;
	struct unspool_id id = id_from_bytes(bytes, size);
	const void *copy = arena_copy(&parser->header->arena, &id, sizeof(id));

	TRY_ALLOC(copy, parser->error);
	TRY_ALLOC(table_put(&parser->header->build_ids, key, copy), parser->error);
	return 0;
}

static int read_build_ids(const struct parser *parser, struct cursor table)
{
	while (cursor_left(&table)) {
		cursor_u32(&table);

		uint16_t misc = cursor_u16(&table);
		uint64_t size = cursor_u16(&table);

		TRY(add_build_id(parser, misc,
				 cursor_split(&table, size - sizeof(struct perf_event_header))));
	}
	return 0;
}

static int read_event_names(const struct parser *parser, struct cursor fields)
{
	uint32_t count = cursor_u32(&fields), attr_size = cursor_u32(&fields);

	for (size_t i = 0; i < MIN(count, parser->header->sources.count); i++) {
		cursor_take(&fields, attr_size);

		uint32_t id_count = cursor_u32(&fields);

		TRY(keep(parser, "", take_text(&fields), &parser->header->sources.items[i].name));
		cursor_take_array(&fields, id_count, 8);
	}
	return 0;
}

static int read_arch(const struct parser *parser, const char *name)
{
	const struct machine *machine = machine_named(name);

	if (machine) {
		parser->reader->recording.machine = machine->id;
		return 0;
	}
	return *name ? fail(parser->error,
			    "%s was recorded on %.32s; only " MACHINE_NAMES " are supported",
			    parser->reader->name, name)
		     : 0;
}

static int read_command(const struct parser *parser, struct cursor fields)
{
	CLEANUP(buffer_free) struct buffer words = {0}, command = {0};

	for (uint32_t count = cursor_u32(&fields); count && cursor_left(&fields); count--)
		buffer_add_string(&words, take_text(&fields));
	command_add_names(&command, &words);
	TRY_ALLOC(buffer_text(&command), parser->error);
	return keep(parser, "", buffer_text(&command), &parser->reader->recording.command);
}

static void read_clock(struct recording *recording, struct cursor fields)
{
	cursor_take(&fields, 8); /* a version and the clock's number */

	uint64_t wall = cursor_u64(&fields), own = cursor_u64(&fields);

	if (!fields.failed)
		recording->clock_base_ns = wall - own;
}

/* One "name,type,config" line for each event. */
static int read_simpleperf_names(const struct parser *parser, const char *lines)
{
	vector_for_each (source, &parser->header->sources) {
		char name[256];

		snprintf(name, sizeof(name), "%.*s", (int)strcspn(lines, ",\n"), lines);
		TRY(keep(parser, "", name, &source->name));
		lines += strcspn(lines, "\n");
		lines += *lines == '\n';
	}
	return 0;
}

static int read_simpleperf_info(const struct parser *parser, struct cursor pairs)
{
	while (cursor_left(&pairs)) {
		const char *key = cursor_string(&pairs), *value = cursor_string(&pairs);

		if (strcmp(key, "simpleperf_version") == 0)
			TRY(keep(parser, "simpleperf ", value,
				 &parser->reader->recording.recorder));
		if (strcmp(key, "event_type_info") == 0)
			TRY(read_simpleperf_names(parser, value));
	}
	return 0;
}

static int read_feature(const struct parser *parser, uint64_t feature, struct cursor fields)
{
	struct recording *recording = &parser->reader->recording;

	/* In a pipe, an empty one with the next free number ends the list. */
	if (cursor_left(&fields))
		perf_catalog_note(&parser->header->catalog, parser->reader, PERF_TOPIC_FEATURE,
				  feature);
	switch (feature) {
	case FEATURE_BUILD_ID:
		return read_build_ids(parser, fields);
	case FEATURE_HOST:
		return keep(parser, "", take_text(&fields), &recording->host);
	case FEATURE_RELEASE:
		return keep(parser, "", take_text(&fields), &recording->kernel_release);
	case FEATURE_VERSION:
		return keep(parser, "perf ", take_text(&fields), &recording->recorder);
	case FEATURE_ARCH:
		return read_arch(parser, take_text(&fields));
	case FEATURE_COMMAND:
		return read_command(parser, fields);
	case FEATURE_EVENT_NAMES:
		return read_event_names(parser, fields);
	case FEATURE_CLOCK:
		read_clock(recording, fields);
		return 0;
	case FEATURE_SIMPLEPERF_FILES:
	case FEATURE_SIMPLEPERF_FILE_MESSAGES:
		return own_symbols_read(&parser->header->own_symbols, fields,
					feature == FEATURE_SIMPLEPERF_FILE_MESSAGES, parser->error);
	case FEATURE_SIMPLEPERF_INFO:
		return read_simpleperf_info(parser, fields);
	default:
		return 0;
	}
}

static bool has_feature(const uint8_t *bits, unsigned feature)
{
	return bits && (bits[feature / 8] >> feature % 8 & 1);
}

/* After the data comes a section for each feature that is present. */
static int read_features(const struct parser *parser, const uint8_t *bits, struct cursor file)
{
	struct cursor table = file;
	bool cut = false;

	cursor_take(&table, parser->header->data_end);
	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
		if (!has_feature(bits, feature))
			continue;

		struct cursor section = take_section(&table, file);

		cut |= section.failed;
		TRY(read_feature(parser, feature, section));
	}
	if (cut)
		reader_damage(parser->reader, "the file is cut or damaged after its samples: build "
					      "IDs and the names of events may be lost");
	return 0;
}

static int read_sources(const struct parser *parser, struct cursor table, uint64_t stride,
			struct cursor file)
{
	/* Lists of IDs don't overlap, so together they fit in the file. */
	size_t room = cursor_left(&file);

	do {
		struct cursor attr = cursor_split(&table, stride - SECTION_SIZE);
		struct cursor ids = take_section(&table, file);

		ids.failed |= __builtin_sub_overflow(room, cursor_left(&ids), &room);
		TRY(add_source(parser, attr, ids));
	} while (cursor_left(&table));
	return 0;
}

/* Returns whether the data ends where the header says. */
static bool place_data(const struct parser *parser, uint64_t start, uint64_t size,
		       uint64_t file_size)
{
	bool whole = size && range_fits(start, size, file_size);

	parser->header->data_start = MIN(start, file_size);
	parser->header->data_end = whole ? start + size : file_size;
	if (!size)
		reader_damage(parser->reader,
			      "the recording is unfinished: perf was killed or is still running; "
			      "its samples are read, but it has no table of build IDs");
	else if (!whole)
		reader_damage(parser->reader,
			      "the file is cut at byte %" PRIu64 ": lost the last %" PRIu64
			      " bytes of records, and the table of build IDs",
			      file_size, start + size - file_size);
	return whole;
}

int perf_header_read(struct perf_header *header, struct reader *reader, struct cursor file,
		     struct unspool_error *error)
{
	const struct parser parser = {header, reader, error};
	struct cursor fields = file;
	const uint8_t *magic = cursor_take(&fields, PERF_MAGIC_SIZE);
	uint64_t size = cursor_u64(&fields);

	if (magic && memcmp(magic, PERF_MAGIC_SWAPPED, PERF_MAGIC_SIZE) == 0)
		return fail(error,
			    "%s was recorded on a big-endian machine; only " MACHINE_NAMES
			    " are supported",
			    reader->name);
	if (size == PIPE_HEADER_SIZE) {
		header->is_pipe = true;
		header->data_start = PIPE_HEADER_SIZE;
		header->data_end = cursor_left(&file);
		return 0;
	}
	fields = cursor_split(&fields, size - PIPE_HEADER_SIZE);

	uint64_t stride = cursor_u64(&fields);
	struct cursor sources = take_section(&fields, file);
	uint64_t data_start = cursor_u64(&fields), data_size = cursor_u64(&fields);

	if (fields.failed)
		return fail(error, "%s: the perf.data header is cut or damaged", reader->name);
	cursor_take(&fields, SECTION_SIZE);

	const uint8_t *features = cursor_take(&fields, FEATURE_COUNT / 8);

	if (has_feature(features, FEATURE_FOLDER) && !reader->is_folder)
		return fail(
			error,
			"%s is one part of a recording by perf record --threads; name its folder",
			reader->name);
	TRY(read_sources(&parser, sources, stride, file));
	if (!place_data(&parser, data_start, data_size, cursor_left(&file)))
		return 0;
	return read_features(&parser, features, file);
}

static int follow_attr(const struct parser *parser, struct cursor fields)
{
	struct cursor start = fields;

	cursor_u32(&start);

	struct cursor attr = cursor_split(&fields, cursor_u32(&start) ?: PERF_ATTR_SIZE_VER0);

	return add_source(parser, attr, fields);
}

static int follow_update(const struct parser *parser, struct cursor fields)
{
	uint64_t kind = cursor_u64(&fields);
	uint64_t number = table_get_number(&parser->header->source_by_id, cursor_u64(&fields));

	if (kind != UPDATE_NAME || !number)
		return 0;
	return keep(parser, "", cursor_string(&fields),
		    &parser->header->sources.items[number - 1].name);
}

static int follow_simpleperf_ids(const struct parser *parser, struct cursor fields)
{
	for (uint64_t count = cursor_u64(&fields); count && cursor_left(&fields) >= 16; count--) {
		uint64_t index = cursor_u64(&fields), id = cursor_u64(&fields);

		if (index < parser->header->sources.count)
			TRY(add_id(parser, id, index));
	}
	return 0;
}

int perf_header_follow(struct perf_header *header, struct reader *reader, struct perf_record record,
		       struct unspool_error *error)
{
	const struct parser parser = {header, reader, error};
	uint64_t feature;

	switch (record.type) {
	case PERF_TOOL_ATTR:
		return follow_attr(&parser, record.body);
	case PERF_TOOL_BUILD_ID:
		return add_build_id(&parser, record.misc, record.body);
	case PERF_TOOL_EVENT_UPDATE:
		return follow_update(&parser, record.body);
	case PERF_TOOL_FEATURE:
		feature = cursor_u64(&record.body);
		return read_feature(&parser, feature, record.body);
	case SIMPLEPERF_EVENT_ID:
		return follow_simpleperf_ids(&parser, record.body);
	default:
		return 0;
	}
}

struct unspool_id perf_header_build_id(const struct perf_header *header, const char *path)
{
	const struct unspool_id *id = table_get(&header->build_ids, hash_text(0, path));

	return id ? *id : (struct unspool_id){0};
}

void perf_header_free(struct perf_header *header)
{
	own_symbols_free(&header->own_symbols);
	free(header->sources.items);
	table_free(&header->source_by_id);
	table_free(&header->build_ids);
	arena_free(&header->arena);
}
