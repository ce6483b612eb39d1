#include "capture/runtimes/go/probe.h"

#include "capture/system/host.h"
#include "capture/triggers/arguments.h"

#define LONGEST_CHECK 12 /* in instructions */
#define X86_64_G 14	 /* the registers that point to the goroutine, as encoded */
#define AARCH64_G 28

/* Words of pt_regs: RAX, RBX, RCX, RDI, RSI and R8 to R11; and R0 to R15, as far as are stored. */
static const uint8_t x86_64_registers[] = {10, 5, 11, 14, 13, 9, 8, 7, 6};
static const uint8_t aarch64_registers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

struct stack_check {
	uint64_t size;	    /* 0 if there is none */
	bool trusts_caller; /* to have set R14, as only x86-64's register ABI may */
};

/* A goroutine has one limit for Go code, and another for code on the system stack. */
static bool is_limit_offset(uint64_t offset)
{
	return offset == 16 || offset == 24;
}

struct x86_64_instruction {
	uint8_t opcode; /* a long conditional jump has that of the short one */
	bool is_thread_local;
	uint8_t base;
	uint8_t offset; /* from the base, if that is encoded in one byte */
};

static void take_x86_64_operand(struct cursor *code, uint8_t rex, struct x86_64_instruction *found)
{
	uint8_t operand = cursor_u8(code), mode = operand >> 6, base = operand & 7;

	if (mode != 3 && base == 4)
		base = cursor_u8(code) & 7;
	found->base = (uint8_t)((rex & 1) << 3 | base);
	if (mode == 1)
		found->offset = cursor_u8(code);
	else if (mode == 2 || (mode == 0 && base == 5))
		cursor_u32(code);
}

/* False for any but the few that checks are made of: mov, lea, sub, cmp and conditional jumps. */
static bool take_x86_64_instruction(struct cursor *code, struct x86_64_instruction *found)
{
	uint8_t first = cursor_u8(code);

	*found = (struct x86_64_instruction){.opcode = first, .is_thread_local = first == 0x64};
	if (first == 0x0f) {
		found->opcode = cursor_u8(code) - 0x10;
		return (found->opcode & 0xf0) == 0x70 && cursor_take(code, 4);
	}
	if ((first & 0xf0) == 0x70)
		return cursor_take(code, 1);

	uint8_t rex = found->is_thread_local ? cursor_u8(code) : first;

	if ((rex & 0xf8) != 0x48)
		return false;
	found->opcode = cursor_u8(code);
	switch (found->opcode) {
	case 0x3d:
		return cursor_take(code, 4);
	case 0x81:
	case 0xc7:
		take_x86_64_operand(code, rex, found);
		return cursor_take(code, 4);
	case 0x29:
	case 0x3b:
	case 0x89:
	case 0x8b:
	case 0x8d:
		take_x86_64_operand(code, rex, found);
		return true;
	default:
		return false;
	}
}

/* It ends with the first "jbe" after the limit has been read. */
static struct stack_check x86_64_check(struct cursor code)
{
	const uint8_t *start = code.at;
	bool loaded_g = false, read_limit = false;
	struct x86_64_instruction next;

	for (int i = 0; i < LONGEST_CHECK && take_x86_64_instruction(&code, &next); i++) {
		if (next.opcode == 0x76 && read_limit)
			return (struct stack_check){(uint64_t)(code.at - start), !loaded_g};
		read_limit |= (next.opcode == 0x3b || (next.opcode == 0x8b && loaded_g)) &&
			      is_limit_offset(next.offset) && (loaded_g || next.base == X86_64_G);
		loaded_g |= next.is_thread_local;
	}
	return (struct stack_check){0};
}

/* It starts with "ldr Xn, [g, #limit]" and ends with "b.ls". */
static struct stack_check aarch64_check(struct cursor code)
{
	uint32_t load = cursor_u32(&code);

	if ((load & 0xffc00000) == 0xf9400000 && (load >> 5 & 31) == AARCH64_G &&
	    is_limit_offset((uint64_t)(load >> 10 & 0xfff) * 8))
		for (uint64_t count = 2; count <= LONGEST_CHECK; count++)
			if ((cursor_u32(&code) & 0xff00001f) == 0x54000009)
				return (struct stack_check){.size = 4 * count};
	return (struct stack_check){0};
}

static uint64_t address_of(const struct binary *binary, const char *name)
{
	struct symbol_search search = {.binary = binary, .name = name};
	Elf64_Sym symbol;

	return symbol_search_next(&search, &symbol) ? symbol.st_value : 0;
}

struct go_program go_program_of(const struct binary *binary)
{
	static const char *const sections[] = {".go.buildinfo", ".note.go.buildid", ".gopclntab"};
	struct go_program program = {.binary = binary};

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		program.is_go |= elf_image_section(&binary->image, sections[i]) != NULL;
	if (!program.is_go)
		return program;
	program.text = address_of(binary, "runtime.text");
	program.text_end = address_of(binary, "runtime.etext");
	/* Where there are two ABIs, the linker marks the functions that keep to the older. */
	program.has_register_abi = address_of(binary, "runtime.goexit.abi0");
	return program;
}

bool go_may_own(const struct go_program *program, uint64_t address)
{
	return program->is_go &&
	       (!program->text_end || (address >= program->text && address < program->text_end));
}

/* Arguments on the stack lie above the return address, or the word that is kept for it. */
static struct wire_site arguments_in(bool registers)
{
	const bool is_x86_64 = HOST_MACHINE == EM_X86_64;
	size_t count = is_x86_64 ? ARRAY_SIZE(x86_64_registers) : ARRAY_SIZE(aarch64_registers);

	return arguments_by_convention(is_x86_64 ? x86_64_registers : aarch64_registers,
				       registers ? count : 0, 8);
}

struct go_place go_place_for(const struct go_program *program, uint64_t address)
{
	struct cursor code = elf_image_at(&program->binary->image, address);
	struct stack_check check =
		HOST_MACHINE == EM_X86_64 ? x86_64_check(code) : aarch64_check(code);
	struct go_place place = {.address = address + check.size};
	const char *name = program->text_end ? symbol_function_at(program->binary, address) : NULL;

	if (check.trusts_caller)
		place.arguments = arguments_in(true);
	else if (!program->text_end)
		place.caveat = "no arguments are stored: the Go program is stripped, so the "
			       "function's calling convention is unknown";
	else if (name && !strchr(name, '.'))
		place.caveat = "no arguments are stored: Go linked this code but did not compile "
			       "it, so its calling convention is unknown";
	else if (name)
		place.arguments =
			arguments_in(program->has_register_abi && !ends_with(name, ".abi0"));
	return place;
}
