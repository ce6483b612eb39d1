#include "formats/base/text.h"
#include "formats/in/dump_folder/dump_folder.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

enum presence dump_find_member(const struct dump_folder *folder, const char *name,
			       const char *suffix, struct member *member)
{
	const struct reader *reader = folder->reader;
	char path[PATH_MAX];

	member->packed = NULL;
	if (reader->packed_folder) {
		snprintf(path, sizeof(path), "%s%s", name, suffix);
		member->packed = bundle_find(&reader->bundle, reader->packed_folder, path);
		return member->packed ? PRESENT : ABSENT;
	}
	if ((size_t)snprintf(path, sizeof(path), "%s/%s%s", folder->path, name, suffix) >=
		    sizeof(path) ||
	    !realpath(path, member->path) || stat(member->path, &member->status) < 0)
		return ABSENT;
	return starts_with(member->path, folder->path) && member->path[strlen(folder->path)] == '/'
		       ? PRESENT
		       : OUTSIDE;
}

/* Returns a descriptor, unless the name leads out of the folder. */
static int dump_open_member(const struct dump_folder *folder, const char *name,
			    struct member *member, struct unspool_error *error)
{
	enum presence presence = dump_find_member(folder, name, "", member);

	if (presence == ABSENT)
		return fail(error,
			    "%s is missing; a snapshot needs regs.txt, maps.txt and stack.data",
			    name);
	if (presence == OUTSIDE)
		return fail(error,
			    "%s is a link that leads out of the folder; put a copy in its place",
			    name);
	if (!member->packed)
		return file_open_regular(member->path, &member->status, error);
	return bundle_extract(&folder->reader->bundle, member->packed, error);
}

int dump_text_read(struct dump_text *text, const struct dump_folder *folder,
		   struct unspool_error *error)
{
	struct member member;
	AUTO_CLOSE int fd = dump_open_member(folder, text->name, &member, error);

	TRY(fd);
	TRY(file_read_all(fd, text->name, DUMP_TEXT_LIMIT, &text->content, error));
	text->rest = buffer_text(&text->content);
	TRY_ALLOC(text->rest, error);
	if (strlen(text->rest) != text->content.size)
		return fail(error, "%s has NUL bytes, as UTF-16 does; save it as UTF-8",
			    text->name);
	text->rest = text_skip_byte_order_mark(text->rest);
	return 0;
}

char *dump_text_line(struct dump_text *text)
{
	while (text->rest && *text->rest) {
		char *line = text->rest + strspn(text->rest, " \t");
		char *end = line + strcspn(line, "\r\n");

		text->rest = end + (starts_with(end, "\r\n") ? 2 : *end != 0);
		text->line++;
		*end = 0;
		text_trim_end(line);
		if (*line && *line != '#')
			return line;
	}
	return NULL;
}

void dump_text_free(struct dump_text *text)
{
	buffer_free(&text->content);
}

#define SEPARATORS " \t:=,;|\""

struct parser {
	struct reader *reader;
	struct dump_text *text;
	struct dump_registers *registers;
	unsigned machines; /* that have all the registers so far */
	unsigned have_pc;  /* among them */
	struct unspool_error *error;
};

/* A bit for each row of the machines that has a register of this name, or has it as its pc. */
static unsigned find_machines(const char *name, bool as_pc)
{
	const struct machine *machine;
	unsigned found = 0;
	char spaced[16];

	if ((size_t)snprintf(spaced, sizeof(spaced), " %s ", name) >= sizeof(spaced))
		return 0;
	for (size_t i = 0; (machine = machine_at(i)); i++)
		if (strstr(machine->listed_registers, spaced) &&
		    (!as_pc || registers_number_named(machine, name) == machine->pc))
			found |= BIT(i);
	return found;
}

/* "" at the end of the line, or at a comment. */
static const char *take_word(char **line)
{
	*line += strspn(*line, SEPARATORS "$%");
	return **line && **line != '#' ? strtok_r(*line, SEPARATORS, line) : "";
}

static bool parse_number(const char *word, int base, uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(word, &end, base);
	return end != word && !*end && !errno;
}

static int add_register(struct parser *parser, const char *name, uint64_t value)
{
	struct dump_registers *registers = parser->registers;
	const char *kept = strings_intern(&parser->reader->strings, name);

	parser->machines &= find_machines(name, false);
	if (!parser->machines)
		return dump_fail(
			parser->text, parser->error,
			"%s is of another architecture than the registers before it; "
			"x86-64 has rip and rsp, i386 eip and esp, and the others pc and sp",
			name);
	for (size_t i = 0; i < registers->names.count; i++) {
		if (registers->names.items[i] != kept)
			continue;
		if (registers->values.items[i] == value)
			return 0;
		return dump_fail(parser->text, parser->error,
				 "%s already has another value; keep the registers of one thread",
				 name);
	}
	parser->have_pc |= find_machines(name, true);
	TRY_ALLOC(kept, parser->error);
	TRY_ALLOC(vector_push(&registers->names, kept), parser->error);
	TRY_ALLOC(vector_push(&registers->values, value), parser->error);
	return 0;
}

/* gdb follows a value with the same in another form, or with its flags in brackets. */
static bool restates(const char *word, uint64_t value)
{
	uint64_t again;

	return *word == '[' || *word == '<' || (parse_number(word, 0, &again) && again == value);
}

static int parse_line(struct parser *parser, char *line)
{
	const char *name = take_word(&line);

	if (*name && !find_machines(name, false)) {
		dump_warn(parser->text, parser->reader,
			  "skipped, as \"%.40s\" is not a known register", name);
		return 0;
	}
	while (*name) {
		const char *word = take_word(&line), *next = take_word(&line);
		uint64_t value;

		if (!isxdigit((unsigned char)*word) || !parse_number(word, 16, &value))
			return dump_fail(parser->text, parser->error,
					 "\"%.40s\" is not a hexadecimal number of up to 64 "
					 "bits; write \"%s: 7ffc1a20\"",
					 word, name);
		TRY(add_register(parser, name, value));
		if (restates(next, value))
			break;
		if (*next && !find_machines(next, false))
			return dump_fail(parser->text, parser->error,
					 "\"%.40s\" follows the value of %s; write one number "
					 "without spaces, and put # before a comment",
					 next, name);
		name = next;
	}
	return 0;
}

int dump_read_registers(struct reader *reader, struct dump_text *text,
			struct dump_registers *registers, struct unspool_error *error)
{
	struct parser parser = {reader, text, registers, UINT_MAX, 0, error};

	for (char *line; (line = dump_text_line(text));) {
		for (char *at = line; *at; at++)
			*at = (char)tolower((unsigned char)*at);
		TRY(parse_line(&parser, line));
	}
	if (!(parser.have_pc & parser.machines))
		return fail(error,
			    "%s has no program counter; add a line such as \"pc: 7e82c4fc\" for "
			    "aarch64, or \"rip: 401136\" for x86-64",
			    text->name);
	registers->machines = parser.have_pc & parser.machines;
	registers->machine = machine_at(__builtin_ctz(registers->machines))->id;
	return 0;
}

#define STACK_FILE_LIMIT 1024

bool dump_is_stack_file(const char *name)
{
	if (!starts_with(name, "stack"))
		return false;
	name += strlen("stack");
	return strcmp(name + strspn(name, "0123456789"), ".data") == 0;
}

static int add_stack_file(const struct dump_folder *folder, struct dump_stacks *stacks,
			  const char *name, struct unspool_error *error)
{
	struct member member;
	AUTO_CLOSE int fd = dump_open_member(folder, name, &member, error);

	TRY(fd);
	if (stacks->files.count == STACK_FILE_LIMIT)
		return fail(error, "more than the limit of %d stack files", STACK_FILE_LIMIT);
	TRY_ALLOC(vector_push(&stacks->files, (struct blob){0}), error);

	struct blob *file = &stacks->files.items[stacks->files.count - 1];

	TRY(blob_map_whole(file, fd, name, error));

	struct cursor content = cursor_over(file->data, file->size);
	uint64_t address = cursor_u64(&content);
	struct unspool_span span = {address, cursor_left(&content), content.at};

	if (content.failed || !range_fits(span.address, span.size, UINT64_MAX))
		return fail(error,
			    "%s must start with the address of its bytes, as 8 little-endian bytes",
			    name);
	return vector_push(&stacks->spans, span) ? 0 : fail_memory(error);
}

/* The usual cause is a stack file that was saved without its address. */
static void check_stack_pointer(struct reader *reader, const struct dump_registers *registers,
				const struct dump_stacks *stacks)
{
	for (size_t i = 0; i < registers->names.count; i++) {
		uint64_t sp = registers->values.items[i];
		bool held = false;

		if (!ends_with(registers->names.items[i], "sp"))
			continue;
		vector_for_each (span, &stacks->spans)
			held |= sp - span->address < span->size;
		if (!held)
			reader_warn(reader,
				    "no stack file holds the stack pointer, 0x%" PRIx64
				    "; stack.data must have an address as 8 little-endian bytes, "
				    "and then the bytes from there",
				    sp);
		return;
	}
	reader_warn(reader, "regs.txt has no stack pointer; add sp, or rsp or esp for x86");
}

int dump_read_stacks(struct reader *reader, const struct dump_folder *folder,
		     const struct dump_registers *registers, struct dump_stacks *stacks,
		     struct unspool_error *error)
{
	AUTO_FREE struct part_names names = {0};

	TRY(reader_list_parts(reader, folder->path, dump_is_stack_file, &names, error));
	vector_for_each (name, &names.list)
		TRY(add_stack_file(folder, stacks, *name, error));
	stacks->spans.count = spans_put_in_order(stacks->spans.items, stacks->spans.count);
	check_stack_pointer(reader, registers, stacks);
	return 0;
}
