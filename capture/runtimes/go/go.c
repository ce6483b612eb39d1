/* What recording must know of Go: where its goroutine is, and how its functions are entered. */
#include "capture/runtimes/go/go.h"

#include "capture/arch/arch.h"
#include "capture/runtimes/runtime.h"
#include "capture/triggers/binary.h"
#include "formats/runtimes/go/go.h"

#define LONGEST_CHECK 12 /* in instructions */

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
static struct stack_check x86_64_check(struct cursor code, uint8_t g)
{
	const uint8_t *start = code.at;
	bool loaded_g = false, read_limit = false;
	struct x86_64_instruction next;

	for (int i = 0; i < LONGEST_CHECK && take_x86_64_instruction(&code, &next); i++) {
		if (next.opcode == 0x76 && read_limit)
			return (struct stack_check){(uint64_t)(code.at - start), !loaded_g};
		read_limit |= (next.opcode == 0x3b || (next.opcode == 0x8b && loaded_g)) &&
			      is_limit_offset(next.offset) && (loaded_g || next.base == g);
		loaded_g |= next.is_thread_local;
	}
	return (struct stack_check){0};
}

/* It starts with "ldr Xn, [g, #limit]" and ends with "b.ls". */
static struct stack_check aarch64_check(struct cursor code, uint8_t g)
{
	uint32_t load = cursor_u32(&code);

	if ((load & 0xffc00000) == 0xf9400000 && (load >> 5 & 31) == g &&
	    is_limit_offset((uint64_t)(load >> 10 & 0xfff) * 8))
		for (uint64_t count = 2; count <= LONGEST_CHECK; count++)
			if ((cursor_u32(&code) & 0xff00001f) == 0x54000009)
				return (struct stack_check){.size = 4 * count};
	return (struct stack_check){0};
}

/* It loads g from thread-local storage, reads the limit at 8 or 12 from that, and ends in "jbe". */
static struct stack_check i386_check(struct cursor code, uint8_t g)
{
	const size_t longest = 48, size = MIN(cursor_left(&code), longest);

	(void)g;
	for (size_t at = 0; size && code.at[0] == 0x65 && at + 5 <= size; at++) {
		const uint8_t *next = code.at + at;

		if (next[0] != 0x3b || (next[1] & 0xc7) != 0x41 || (next[2] != 8 && next[2] != 12))
			continue;
		if (next[3] == 0x76 || (next[3] == 0x0f && next[4] == 0x86))
			return (struct stack_check){.size = at + (next[3] == 0x76 ? 5 : 9)};
	}
	return (struct stack_check){0};
}

/* It starts with "ldr Rn, [g, #limit]" and ends with "bls". */
static struct stack_check arm_check(struct cursor code, uint8_t g)
{
	uint32_t load = cursor_u32(&code);

	if (load >> 16 == (0xe590U | g) && is_limit_offset(2 * (uint64_t)(load & 0xfff)))
		for (uint64_t count = 2; count <= LONGEST_CHECK; count++)
			if (cursor_u32(&code) >> 24 == 0x9a)
				return (struct stack_check){.size = 4 * count};
	return (struct stack_check){0};
}

/* It starts with "ld Rn, limit(g)", and a last "bltu" jumps over the call that grows the stack. */
static struct stack_check riscv64_check(struct cursor code, uint8_t g)
{
	uint32_t load = cursor_u32(&code);

	if ((load & 0x707f) != 0x3003 || (load >> 15 & 31) != g || !is_limit_offset(load >> 20))
		return (struct stack_check){0};
	for (uint64_t at = 4; at < 4 * (uint64_t)LONGEST_CHECK; at += 4) {
		uint32_t word = cursor_u32(&code);

		if ((word & 0x707f) == 0x6063 && (word >> 15 & 31) == (load >> 7 & 31))
			return (struct stack_check){.size = at + (word >> 7 & 0x1e) +
							    (word >> 20 & 0x7e0)};
	}
	return (struct stack_check){0};
}

struct stack_check stack_check_at(const struct machine *machine, struct cursor code)
{
	static const struct {
		const struct machine *machine;
		struct stack_check (*read)(struct cursor code, uint8_t g);
	} readers[] = {{&machine_x86_64, x86_64_check},
		       {&machine_aarch64, aarch64_check},
		       {&machine_i386, i386_check},
		       {&machine_arm, arm_check},
		       {&machine_riscv64, riscv64_check}};

	for (size_t i = 0; i < ARRAY_SIZE(readers); i++)
		if (readers[i].machine == machine)
			return readers[i].read(code, go_machine_of(machine)->g);
	return (struct stack_check){0};
}

static uint64_t address_of(const struct binary *binary, const char *name)
{
	struct symbol_search search = {.binary = binary, .name = name};
	GElf_Sym symbol;

	return symbol_search_next(&search, &symbol) ? symbol.st_value : 0;
}

static bool is_go(const struct binary *binary)
{
	static const char *const sections[] = {".go.buildinfo", ".note.go.buildid", ".gopclntab"};

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (elf_image_section(&binary->image, sections[i]))
			return true;
	return false;
}

/* Arguments on the stack lie above the return address, or the word that is kept for it. */
static struct wire_site arguments_in(const struct machine *machine, bool registers)
{
	return arguments_by_convention(
		machine, registers ? go_machine_of(machine)->arguments : (struct register_list){0},
		machine->word_size);
}

/* Where there are two ABIs, the linker marks the functions that keep to the older. */
static bool takes_registers(const struct binary *binary, const char *name)
{
	return address_of(binary, "runtime.goexit.abi0") && !ends_with(name, ".abi0");
}

/*
 * A function starts over once its stack has grown or it has been preempted, so its entry stands for
 * the instruction after that check.
 */
static bool place_probe(const struct binary *binary, uint64_t address, struct probe_place *place)
{
	const struct machine *machine = binary->image.machine;

	if (!go_machine_of(machine) || !is_go(binary))
		return false;

	uint64_t text_end = address_of(binary, "runtime.etext"); /* 0 in a stripped file */

	if (text_end && (address < address_of(binary, "runtime.text") || address >= text_end))
		return false;

	struct stack_check check = stack_check_at(machine, elf_image_at(&binary->image, address));
	const char *name = text_end ? symbol_function_at(binary, address) : NULL;

	*place = (struct probe_place){.address = address + check.size};
	if (check.trusts_caller)
		place->arguments = arguments_in(machine, true);
	else if (!text_end)
		place->caveat = "no arguments are stored: the Go program is stripped, so the "
				"function's calling convention is unknown";
	else if (name && !strchr(name, '.'))
		place->caveat = "no arguments are stored: Go linked this code but did not compile "
				"it, so its calling convention is unknown";
	else if (name)
		place->arguments = arguments_in(machine, takes_registers(binary, name));
	return true;
}

static void configure(const struct machine *machine, struct wire_abi *abi)
{
	const struct go_machine *go = go_machine_of(machine);

	if (!go)
		return;
	abi->task = host_word(machine, go->g);
	abi->task_tls = go->g_tls;
	abi->tasks_keep_fp = go->keeps_fp;
}

const struct recorded_runtime recorded_go = {.place_probe = place_probe, .configure = configure};
