/*
 * regs.txt: "name: hex" lines, or registers pasted from gdb or from a tombstone. Nothing but their
 * names says which architecture a snapshot is from.
 */
#include "formats/in/snapshot/folder.h"

#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <stdio.h>

#define SEPARATORS " \t:=,;|\""

/* Where the names fit several machines, the first is meant. */
static const uint16_t machines[] = {EM_AARCH64, EM_X86_64, EM_ARM, EM_386, EM_RISCV};
enum {
	AARCH64 = 1,
	X86_64 = 2,
	ARM = 4,
	I386 = 8,
	RISCV = 16,
	ANY = 31
};

/* Each name has a space on both sides. */
static const struct {
	unsigned machines;
	const char *names;
} families[] = {
	{AARCH64, " x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 x20 x21 "
		  "x22 x23 x24 x25 x26 x27 x28 x29 x30 pst pstate vg "},
	{AARCH64 | ARM, " lr cpsr fpsr fpcr tpidr "},
	{AARCH64 | ARM | RISCV, " pc sp fp "},
	{X86_64, " rax rbx rcx rdx rsi rdi rbp rsp rip rflags orig_rax "},
	{X86_64 | ARM, " r8 r9 r10 r11 r12 r13 r14 r15 "},
	{X86_64 | I386, " eflags cs ss ds es fs gs fs_base gs_base "},
	{ARM, " r0 r1 r2 r3 r4 r5 r6 r7 ip "},
	{I386, " eax ebx ecx edx esi edi ebp esp eip "},
	{RISCV, " ra gp tp t0 t1 t2 t3 t4 t5 t6 s0 s1 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 a0 a1 a2 a3 "
		"a4 a5 a6 a7 vlenb "},
};

struct parser {
	struct reader *reader;
	struct snapshot_text *text;
	struct snapshot_registers *registers;
	unsigned machines; /* that have all the registers so far */
	bool has_pc;
	struct unspool_error *error;
};

/* The machines that have a register of this name. */
static unsigned machines_with(const char *name)
{
	char spaced[16];

	if ((size_t)snprintf(spaced, sizeof(spaced), " %s ", name) >= sizeof(spaced))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		if (strstr(families[i].names, spaced))
			return families[i].machines;
	return 0;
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
		return snapshot_fail(parser->text, parser->error,
				     "%s is of another architecture than the registers before it; "
				     "x86-64 has rip and rsp, and aarch64 has pc and sp",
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
	parser->has_pc |=
		strcmp(name, "pc") == 0 || strcmp(name, "rip") == 0 || strcmp(name, "eip") == 0;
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
	struct parser parser = {reader, text, registers, ANY, false, error};

	for (char *line; (line = snapshot_text_line(text));) {
		for (char *at = line; *at; at++)
			*at = (char)tolower((unsigned char)*at);
		TRY(parse_line(&parser, line));
	}
	if (!parser.has_pc)
		return fail(error,
			    "%s has no program counter; add a line such as \"pc: 7e82c4fc\" for "
			    "aarch64, or \"rip: 401136\" for x86-64",
			    text->name);
	registers->machine = machines[__builtin_ctz(parser.machines)];
	return 0;
}
