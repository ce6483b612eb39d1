/* x86-64 and i386. */
#include "capture/arch/arch.h"
#include "formats/machine/numbers.h"

/* The lower 32, 16 and 8 bits of each register. */
static const char *const parts[RIP][3] = {
	{"eax", "ax", "al"},	  {"edx", "dx", "dl"},	    {"ecx", "cx", "cl"},
	{"ebx", "bx", "bl"},	  {"esi", "si", "sil"},	    {"edi", "di", "dil"},
	{"ebp", "bp", "bpl"},	  {"esp", "sp", "spl"},	    {"r8d", "r8w", "r8b"},
	{"r9d", "r9w", "r9b"},	  {"r10d", "r10w", "r10b"}, {"r11d", "r11w", "r11b"},
	{"r12d", "r12w", "r12b"}, {"r13d", "r13w", "r13b"}, {"r14d", "r14w", "r14b"},
	{"r15d", "r15w", "r15b"},
};

static uint8_t word_of(uint8_t number)
{
	return registers_elf_word(&machine_x86_64, number);
}

static bool take_register(struct operands *parser, uint8_t *number)
{
	char name[256];

	if (!operands_take(parser, "%") || !operands_take_name(parser, name))
		return false;
	for (uint8_t known = 0; known <= (uint8_t)RIP; known++) {
		*number = known;
		if (!strcmp(name, machine_x86_64.register_names[known]))
			return true;
		for (size_t i = 0; known < RIP && i < ARRAY_SIZE(parts[0]); i++)
			if (!strcmp(name, parts[known][i]))
				return true;
	}
	return false;
}

/* What follows the displacement: "(%base,%index,scale)", of which any part may be absent. */
static bool take_address(struct operands *parser, struct wire_argument *argument)
{
	__s64 scale = 0;

	if (!operands_take(parser, "("))
		return true;
	if (*parser->at != ',' && !take_register(parser, &argument->base))
		return false;
	if (operands_take(parser, ",") && !take_register(parser, &argument->index))
		return false;
	if (operands_take(parser, ",") && operands_take_number(parser, &scale) && scale)
		argument->scale = (uint8_t)__builtin_ctzll((uint64_t)scale);
	return operands_take(parser, ")");
}

/* A symbol is reached from the probe's own address, wherever the file is loaded. */
static bool take_operand(struct operands *parser, struct wire_argument *argument)
{
	char symbol[256];
	int64_t distance;

	if (*parser->at == '%')
		return take_register(parser, &argument->base);
	argument->in_memory = !operands_take(parser, "$");

	bool has_number = operands_take_number(parser, &argument->offset);

	operands_take(parser, "+");
	if (!operands_take_name(parser, symbol))
		return (has_number || *parser->at == '(') && take_address(parser, argument) &&
		       argument->base != RIP;
	operands_take_number(parser, &argument->offset);
	if (!parser->find(parser->context, symbol, &distance) || !take_address(parser, argument))
		return false;
	if (argument->base != RIP && argument->base != WIRE_NO_REGISTER) {
		if (argument->index != WIRE_NO_REGISTER)
			return false;
		argument->index = argument->base;
	}
	argument->base = RIP;
	argument->offset = (__s64)((__u64)argument->offset + (__u64)distance);
	return true;
}

static uint8_t i386_number(uint8_t number)
{
	static const uint8_t numbers[] = {EAX, EDX, ECX, EBX, ESI, EDI, EBP, ESP};

	return number < sizeof(numbers) ? numbers[number] : number == RIP ? EIP : WIRE_NO_REGISTER;
}

static bool take_i386_operand(struct operands *parser, struct wire_argument *argument)
{
	bool taken = take_operand(parser, argument);

	argument->base = i386_number(argument->base);
	argument->index = i386_number(argument->index);
	return taken;
}

/* By "lea X@GOTOFF(R), R" or "mov $X, R". */
static uint64_t i386_address_taken(struct address_scan *scan, struct cursor code, uint64_t address)
{
	uint8_t first = cursor_u8(&code);

	(void)address;
	if (scan->is_fixed && (first & 0xf8) == 0xb8)
		return cursor_u32(&code);
	return first == 0x8d && cursor_u8(&code) >> 6 == 2
		       ? (uint32_t)(scan->got + cursor_u32(&code))
		       : 0;
}

/* By "lea X(%rip), R" or "mov $X, R". */
static uint64_t address_taken(struct address_scan *scan, struct cursor code, uint64_t address)
{
	uint8_t first = cursor_u8(&code);

	if (scan->is_fixed && (first & 0xf8) == 0xb8)
		return cursor_u32(&code);
	if ((first & 0xfb) != 0x48 || cursor_u8(&code) != 0x8d || (cursor_u8(&code) & 0xc7) != 5)
		return 0;
	return address + 7 + (uint64_t)(int32_t)cursor_u32(&code);
}

/* Of the one-byte instructions that the kernel emulates, only a push changes how to unwind. */
static void rewind_breakpoint(uint64_t *registers, uint64_t top)
{
	if (top != registers[word_of(RBP)] && top != registers[word_of(RBX)] &&
	    top != registers[word_of(RAX)])
		registers[word_of(RIP)]--;
}

const struct host_arch host_i386 = {
	.machine = &machine_i386,
	.take_operand = take_i386_operand,
	.address_taken = i386_address_taken,
	.syscall_names = i386_syscalls,
};

const struct host_arch host_x86_64 = {
	.machine = &machine_x86_64,
	.take_operand = take_operand,
	.address_taken = address_taken,
	.rewind_breakpoint = rewind_breakpoint,
};
