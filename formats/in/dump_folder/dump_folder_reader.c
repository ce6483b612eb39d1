/* Reads the folder that libunwindstack's unwind_for_offline writes as one sample. */
#include "formats/in/dump_folder/dump_folder.h"
#include "formats/recording/maps.h"

#include <ctype.h>

struct dump {
	struct dump_folder folder;
	struct dump_registers registers;
	struct table links; /* from the hash of a name to its target */
	VECTOR(struct unspool_map) maps;
	struct dump_stacks stacks;
	size_t events_read;
};

/* The input is the folder, or one of the files that every dump folder has. */
static bool find_folder(const struct reader *reader, char folder[PATH_MAX])
{
	const char *base = path_base(reader->name);
	char parent[PATH_MAX];

	if (reader->is_folder)
		return realpath(reader->name, folder);
	if (strcmp(base, "regs.txt") != 0 && strcmp(base, "maps.txt") != 0 &&
	    strcmp(base, "links.txt") != 0 && !dump_is_stack_file(base))
		return false;
	snprintf(parent, sizeof(parent), "%.*s.", (int)(base - reader->name), reader->name);
	return realpath(parent, folder);
}

static bool dump_claims(const struct reader *reader)
{
	struct dump_folder folder = {.reader = reader};
	struct member member;

	return find_folder(reader, folder.path) &&
	       (dump_find_member(&folder, "regs.txt", "", &member) != ABSENT ||
		dump_find_member(&folder, "maps.txt", "", &member) != ABSENT);
}

static int read_links(struct reader *reader, struct dump *dump, struct unspool_error *error)
{
	CLEANUP(dump_text_free) struct dump_text text = {.name = "links.txt"};
	struct member member;

	if (dump_find_member(&dump->folder, text.name, "", &member) == ABSENT)
		return 0;
	TRY(dump_text_read(&text, &dump->folder, error));
	for (char *line; (line = dump_text_line(&text));) {
		const char *target = strings_intern(&reader->strings, strsep(&line, " \t"));

		if (!line)
			return dump_fail(&text, error,
					 "\"%.80s\" has no second name; write the file, and "
					 "then what maps.txt calls it",
					 target ?: "");
		TRY_ALLOC(target, error);
		TRY_ALLOC(table_put(&dump->links, hash_text(0, line + strspn(line, " \t")), target),
			  error);
	}
	return 0;
}

/*
 * Looks for a mapped file by its path and then by its name alone, each plain and compressed. It may
 * lie outside: dump folders share libraries that way, and nothing but an ELF file is used.
 */
static bool find_mapped(const struct dump *dump, const char *path, struct member *member)
{
	const char *target = table_get(&dump->links, hash_text(0, path)) ?: path;
	const char *const names[] = {path, target, path_base(target)};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(names); i++)
		if (dump_find_member(&dump->folder, names[i / 2], i % 2 ? ".gz" : "", member) !=
		    ABSENT)
			return true;
	return false;
}

/* Linux allows 65,530 maps of all kinds by default. */
#define MAP_LIMIT 262144

static int add_map(struct reader *reader, struct dump *dump, struct unspool_map map,
		   struct unspool_error *error)
{
	if (dump->maps.count == MAP_LIMIT)
		return fail(error, "maps.txt has more than the limit of %d executable maps",
			    MAP_LIMIT);
	map.path = strings_intern(&reader->strings, map.path);
	return map.path && vector_push(&dump->maps, map) ? 0 : fail_memory(error);
}

/* Tells a mistyped map from a title, or from the details that /proc/PID/smaps has. */
static bool starts_with_address(const char *line)
{
	size_t digits = strspn(line, "0123456789abcdefABCDEFx");

	return isdigit((unsigned char)*line) ||
	       (digits >= 4 && !isalpha((unsigned char)line[digits]));
}

static int read_maps(struct reader *reader, struct dump *dump, struct unspool_error *error)
{
	CLEANUP(dump_text_free) struct dump_text text = {.name = "maps.txt"};
	struct maps_line parsed;

	TRY(dump_text_read(&text, &dump->folder, error));
	for (char *line; (line = dump_text_line(&text));) {
		if (maps_parse_line(line, &parsed)) {
			if (parsed.map.executable)
				TRY(add_map(reader, dump, parsed.map, error));
		} else if (starts_with_address(line)) {
			return dump_fail(&text, error,
					 "\"%.120s\" is not a map; write START-END PERMISSIONS "
					 "OFFSET FILE in hexadecimal with END above START, as "
					 "in \"7000-9000 r-xp 1000 libc.so\"",
					 line);
		} else {
			dump_warn(&text, reader,
				  "skipped, as \"%.40s\" doesn't start with an address", line);
		}
	}
	if (!dump->maps.count)
		return fail(error, "maps.txt has no executable map; add a line such as \"7000-9000 "
				   "r-xp 1000 libc.so\"");
	vector_sort(&dump->maps, compare_leading_u64);
	return 0;
}

static int map_unpacked(struct member *member, struct blob *content, struct unspool_error *error)
{
	AUTO_CLOSE int packed = file_open_regular(member->path, &member->status, error);
	struct unpacking unpacking = {.name = member->path};
	CLEANUP(layers_close) struct layers layers = {.unpacking = &unpacking};

	TRY(packed);
	TRY(layers_add_file(&layers, packed, error));
	TRY(layers_decompress(&layers, error));

	AUTO_CLOSE int fd = unpack_content(&layers, error);

	TRY(fd);
	if (unpacking.faults)
		return fail(error, "%s: the compressed data is cut or damaged", member->path);
	return blob_map_whole(content, fd, member->path, error);
}

static int load_member(const struct reader *reader, struct member *member, struct blob *content,
		       struct unspool_error *error)
{
	return member->packed ? bundle_load(&reader->bundle, member->packed, content, error)
			      : map_unpacked(member, content, error);
}

/* 0 if the file is absent, or no ELF file. */
static uint16_t machine_of_mapped(const struct reader *reader, const char *path)
{
	CLEANUP(blob_free) struct blob content = {0};
	struct unspool_error ignored;
	struct member member;
	Elf32_Ehdr header;

	if (!find_mapped(reader->state, path, &member) ||
	    load_member(reader, &member, &content, &ignored) < 0 || content.size < sizeof(header))
		return 0;
	memcpy(&header, content.data, sizeof(header));
	return memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 ? header.e_machine : 0;
}

/* Many dump folders have only pc, sp and lr. Then the file that the pc is in tells the machine. */
static void settle_machine(const struct reader *reader, struct dump *dump)
{
	struct dump_registers *registers = &dump->registers;
	uint16_t id = 0;

	if (__builtin_popcount(registers->machines) == 1)
		return;
	for (size_t i = 0; i < registers->names.count; i++)
		vector_for_each (map, &dump->maps)
			if (!id && strcmp(registers->names.items[i], "pc") == 0 &&
			    registers->values.items[i] - map->start < map->end - map->start)
				id = machine_of_mapped(reader, map->path);
	for (unsigned rest = registers->machines; rest; rest &= rest - 1)
		if (machine_at(__builtin_ctz(rest))->id == id)
			registers->machine = id;
}

static int read_dump(struct reader *reader, struct dump *dump, struct unspool_error *error)
{
	CLEANUP(dump_text_free) struct dump_text text = {.name = "regs.txt"};

	TRY(dump_text_read(&text, &dump->folder, error));
	TRY(dump_read_registers(reader, &text, &dump->registers, error));
	TRY(read_links(reader, dump, error));
	TRY(read_maps(reader, dump, error));
	settle_machine(reader, dump);
	TRY(dump_read_stacks(reader, &dump->folder, &dump->registers, &dump->stacks, error));
	reader->recording.machine = dump->registers.machine;
	return 0;
}

static int dump_open(struct reader *reader, struct unspool_error *error)
{
	struct dump *dump = reader->state;

	reader->memory_is_stable = true;
	reader->paths_are_relative = true;
	dump->folder.reader = reader;
	if (!reader->packed_folder && !find_folder(reader, dump->folder.path))
		return fail_errno(error, "cannot open %s", reader->name);
	if (read_dump(reader, dump, error) < 0)
		return error_prefix(error, reader->is_folder ? reader->name : dump->folder.path);
	return 0;
}

static int dump_next(struct reader *reader, struct event *event, struct unspool_error *error)
{
	struct dump *dump = reader->state;
	const struct dump_registers *registers = &dump->registers;
	size_t index = dump->events_read++;

	(void)error;
	if (index < dump->maps.count) {
		*event = (struct event){.kind = EVENT_MAP, .map = dump->maps.items[index]};
		return 1;
	}
	*event = (struct event){.kind = EVENT_SAMPLE};
	event->sample = (struct unspool_sample){
		.event = "snapshot",
		.kind = UNSPOOL_EVENT_SNAPSHOT,
		.weight = 1,
		.machine = registers->machine,
		.registers = {.layout = UNSPOOL_REGISTERS_NAMED,
			      .names = registers->names.items,
			      .values = {registers->values.items, registers->values.count}},
		.spans = dump->stacks.spans.items,
		.span_count = dump->stacks.spans.count,
	};
	return index == dump->maps.count;
}

static uint64_t dump_find_file(const struct reader *reader, const struct file_request *request)
{
	struct member member;

	if (request->key.kind != ATTACHMENT_ELF ||
	    !find_mapped(reader->state, request->map->path, &member))
		return 0;
	return member.packed ? member.packed->fingerprint : file_fingerprint(&member.status) | 1;
}

static int dump_load_file(const struct reader *reader, const struct file_request *request,
			  struct blob *content, struct unspool_error *error)
{
	struct member member;

	if (!find_mapped(reader->state, request->map->path, &member))
		return fail(error, "%s is no longer in the snapshot", request->map->path);
	return load_member(reader, &member, content, error);
}

static void dump_close(struct reader *reader)
{
	struct dump *dump = reader->state;

	vector_for_each (file, &dump->stacks.files)
		blob_free(file);
	free(dump->stacks.files.items);
	free(dump->stacks.spans.items);
	free(dump->maps.items);
	free(dump->registers.names.items);
	free(dump->registers.values.items);
	table_free(&dump->links);
}

const struct reader_format dump_folder_format = {
	.name = "snapshot",
	.title = "an Android snapshot",
	.file_names = "regs.txt",
	.folder_parts = {"regs.txt", "maps.txt"},
	.claims = dump_claims,
	.state_size = sizeof(struct dump),
	.open = dump_open,
	.next = dump_next,
	.find_file = dump_find_file,
	.load_file = dump_load_file,
	.close = dump_close,
};
