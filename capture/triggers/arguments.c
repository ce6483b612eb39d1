#include "capture/triggers/arguments.h"

#include "capture/system/host.h"

#include <ctype.h>
#include <elf.h>
#include <stdio.h>

/* Registers are numbered as the words of pt_regs. */
struct convention {
	uint8_t function[8], function_count, syscall[6];
	uint8_t sp, pc;
	uint8_t stack_offset; /* of the first argument that isn't in a register */
};

static const struct convention x86_64 = {
	{14, 13, 12, 11, 9, 8}, 6, {14, 13, 12, 7, 9, 8}, 19, 16, 8};
static const struct convention aarch64 = {
	{0, 1, 2, 3, 4, 5, 6, 7}, 8, {0, 1, 2, 3, 4, 5}, 31, 32, 0};
static const struct convention *const host = HOST_MACHINE == EM_X86_64 ? &x86_64 : &aarch64;

static const char *const x86_64_names[][4] = {
	{"r15", "r15d", "r15w", "r15b"},    {"r14", "r14d", "r14w", "r14b"},
	{"r13", "r13d", "r13w", "r13b"},    {"r12", "r12d", "r12w", "r12b"},
	{"rbp", "ebp", "bp", "bpl"},	    {"rbx", "ebx", "bx", "bl"},
	{"r11", "r11d", "r11w", "r11b"},    {"r10", "r10d", "r10w", "r10b"},
	{"r9", "r9d", "r9w", "r9b"},	    {"r8", "r8d", "r8w", "r8b"},
	{"rax", "eax", "ax", "al"},	    {"rcx", "ecx", "cx", "cl"},
	{"rdx", "edx", "dx", "dl"},	    {"rsi", "esi", "si", "sil"},
	{"rdi", "edi", "di", "dil"},	    [16] = {"rip"},
	[19] = {"rsp", "esp", "sp", "spl"},
};

static struct wire_argument in_register(uint8_t number)
{
	return (struct wire_argument){.base = number, .index = WIRE_NO_REGISTER, .size = 8};
}

struct wire_site arguments_by_convention(const uint8_t *registers, size_t count,
					 size_t stack_offset)
{
	struct wire_site site = {.argument_count = WIRE_ARGUMENT_LIMIT};

	for (size_t i = 0; i < count; i++)
		site.arguments[i] = in_register(registers[i]);
	for (size_t i = count; i < WIRE_ARGUMENT_LIMIT; i++) {
		site.arguments[i] = in_register(host->sp);
		site.arguments[i].in_memory = true;
		site.arguments[i].offset = (__s64)stack_offset + 8 * (__s64)(i - count);
	}
	return site;
}

struct wire_site arguments_of_function(void)
{
	return arguments_by_convention(host->function, host->function_count, host->stack_offset);
}

struct wire_site arguments_of_syscall(void)
{
	struct wire_site site = {.argument_count = ARRAY_SIZE(host->syscall)};

	for (size_t i = 0; i < ARRAY_SIZE(host->syscall); i++)
		site.arguments[i] = in_register(host->syscall[i]);
	return site;
}

struct parser {
	const char *at;
	symbol_distance *find;
	void *context;
};

static bool take(struct parser *parser, const char *text)
{
	if (!starts_with(parser->at, text))
		return false;
	parser->at += strlen(text);
	return true;
}

static bool take_number(struct parser *parser, __s64 *number)
{
	char *end;

	if (!isdigit((unsigned char)parser->at[*parser->at == '-' || *parser->at == '+']))
		return false;
	*number = (__s64)((uint64_t)*number + strtoull(parser->at, &end, 0));
	parser->at = end;
	return true;
}

static bool take_name(struct parser *parser, char name[static 256])
{
	int length = 0;

	sscanf(parser->at, "%255[A-Za-z0-9_.$]%n", name, &length);
	parser->at += length;
	return length;
}

static bool take_x86_64_register(struct parser *parser, uint8_t *number)
{
	char name[256];

	if (!take(parser, "%") || !take_name(parser, name))
		return false;
	for (*number = 0; *number < ARRAY_SIZE(x86_64_names); ++*number)
		for (size_t i = 0; i < ARRAY_SIZE(x86_64_names[0]); i++)
			if (x86_64_names[*number][i] && !strcmp(name, x86_64_names[*number][i]))
				return true;
	return false;
}

/* What follows the displacement: "(%base,%index,scale)", of which any part may be absent. */
static bool take_x86_64_address(struct parser *parser, struct wire_argument *argument)
{
	__s64 scale = 0;

	if (!take(parser, "("))
		return true;
	if (*parser->at != ',' && !take_x86_64_register(parser, &argument->base))
		return false;
	if (take(parser, ",") && !take_x86_64_register(parser, &argument->index))
		return false;
	if (take(parser, ",") && take_number(parser, &scale) && scale)
		argument->scale = (uint8_t)__builtin_ctzll((uint64_t)scale);
	return take(parser, ")");
}

/* A symbol is reached from the probe's own address, wherever the file is loaded. */
static bool take_x86_64_operand(struct parser *parser, struct wire_argument *argument)
{
	char symbol[256];
	int64_t distance;

	if (*parser->at == '%')
		return take_x86_64_register(parser, &argument->base);
	argument->in_memory = !take(parser, "$");

	bool has_number = take_number(parser, &argument->offset);

	take(parser, "+");
	if (!take_name(parser, symbol))
		return (has_number || *parser->at == '(') &&
		       take_x86_64_address(parser, argument) && argument->base != host->pc;
	take_number(parser, &argument->offset);
	if (!parser->find(parser->context, symbol, &distance) ||
	    !take_x86_64_address(parser, argument))
		return false;
	if (argument->base != host->pc && argument->base != WIRE_NO_REGISTER) {
		if (argument->index != WIRE_NO_REGISTER)
			return false;
		argument->index = argument->base;
	}
	argument->base = host->pc;
	argument->offset = (__s64)((__u64)argument->offset + (__u64)distance);
	return true;
}

/* Takes "SYMBOL+NUMBER" as the whole of an address. */
static bool take_symbol(struct parser *parser, struct wire_argument *argument)
{
	char symbol[256];
	int64_t distance;

	if (!take_name(parser, symbol) || !parser->find(parser->context, symbol, &distance))
		return false;
	argument->base = host->pc;
	argument->offset = distance;
	take_number(parser, &argument->offset);
	return true;
}

static bool take_aarch64_register(struct parser *parser, uint8_t *number)
{
	__s64 value = 0;

	if (take(parser, "sp"))
		*number = aarch64.sp;
	else if (take(parser, "xzr") || take(parser, "wzr"))
		*number = WIRE_NO_REGISTER;
	else if ((take(parser, "x") || take(parser, "w")) && take_number(parser, &value) &&
		 (uint64_t)value < aarch64.sp)
		*number = (uint8_t)value;
	else
		return false;
	return true;
}

static bool take_aarch64_constant(struct parser *parser, __s64 *number)
{
	take(parser, "#");
	return take_number(parser, number);
}

/* ":lo12:SYMBOL" completes an address whose page is in the base register. */
static bool take_aarch64_symbol(struct parser *parser, struct wire_argument *argument)
{
	const char *start = parser->at;

	if (take(parser, ":lo12:") && take_symbol(parser, argument))
		return true;
	parser->at = start;
	return false;
}

static bool take_aarch64_operand(struct parser *parser, struct wire_argument *argument)
{
	__s64 scale = 0;

	if (!take(parser, "["))
		return take_aarch64_constant(parser, &argument->offset) ||
		       take_aarch64_register(parser, &argument->base);
	argument->in_memory = true;
	if (!take_aarch64_register(parser, &argument->base))
		return false;
	if (take(parser, ", ") && !take_aarch64_constant(parser, &argument->offset) &&
	    !take_aarch64_symbol(parser, argument) &&
	    !take_aarch64_register(parser, &argument->index))
		return false;
	if (take(parser, ", lsl ") && take_aarch64_constant(parser, &scale))
		argument->scale = (uint8_t)(scale & 63);
	return take(parser, "]");
}

/* A negative size marks a signed value. A floating-point one is given as its bits. */
static bool take_argument(struct parser *parser, struct wire_argument *argument)
{
	const char *start = parser->at;
	__s64 size = 0;

	if (!take_number(parser, &size) || (!take(parser, "@") && !take(parser, "f@"))) {
		parser->at = start;
		size = 8;
	}
	if (!size || size < -8 || size > 8)
		return false;
	*argument = in_register(WIRE_NO_REGISTER);
	argument->size = (uint8_t)llabs(size);
	argument->is_signed = size < 0;
	if (HOST_MACHINE == EM_X86_64 ? !take_x86_64_operand(parser, argument)
				      : !take_aarch64_operand(parser, argument))
		return false;
	return take(parser, " ") || !*parser->at;
}

struct wire_site arguments_of_usdt(const char *operands, symbol_distance *find, void *context)
{
	struct parser parser = {operands, find, context};
	struct wire_site site = {0};

	while (*parser.at && site.argument_count < WIRE_ARGUMENT_LIMIT &&
	       take_argument(&parser, &site.arguments[site.argument_count]))
		site.argument_count++;
	return site;
}
