#include "formats/in/snapshot/registers.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#define SEPARATORS " \t:=,;|\""

struct parser {
	struct reader *reader;
	struct snapshot_text *text;
	struct snapshot_registers *registers;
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

static unsigned machines_with(const char *name)
{
	return find_machines(name, false);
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
	struct snapshot_registers *registers = parser->registers;
	const char *kept = strings_intern(&parser->reader->strings, name);

	parser->machines &= machines_with(name);
	if (!parser->machines)
		return snapshot_fail(
			parser->text, parser->error,
			"%s is of another architecture than the registers before it; "
			"x86-64 has rip and rsp, i386 eip and esp, and the others pc and sp",
			name);
	for (size_t i = 0; i < registers->names.count; i++) {
		if (registers->names.items[i] != kept)
			continue;
		if (registers->values.items[i] == value)
			return 0;
		return snapshot_fail(
			parser->text, parser->error,
			"%s already has another value; keep the registers of one thread", name);
	}
	parser->have_pc |= find_machines(name, true);
	if (!kept || !vector_push(&registers->names, kept) ||
	    !vector_push(&registers->values, value))
		return fail_memory(parser->error);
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

	if (*name && !machines_with(name)) {
		snapshot_warn(parser->text, parser->reader,
			      "skipped, as \"%.40s\" is not a known register", name);
		return 0;
	}
	while (*name) {
		const char *word = take_word(&line), *next = take_word(&line);
		uint64_t value;

		if (!isxdigit((unsigned char)*word) || !parse_number(word, 16, &value))
			return snapshot_fail(parser->text, parser->error,
					     "\"%.40s\" is not a hexadecimal number of up to 64 "
					     "bits; write \"%s: 7ffc1a20\"",
					     word, name);
		TRY(add_register(parser, name, value));
		if (restates(next, value))
			break;
		if (*next && !machines_with(next))
			return snapshot_fail(parser->text, parser->error,
					     "\"%.40s\" follows the value of %s; write one number "
					     "without spaces, and put # before a comment",
					     next, name);
		name = next;
	}
	return 0;
}

int snapshot_read_registers(struct reader *reader, struct snapshot_text *text,
			    struct snapshot_registers *registers, struct unspool_error *error)
{
	struct parser parser = {reader, text, registers, UINT_MAX, 0, error};

	for (char *line; (line = snapshot_text_line(text));) {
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
