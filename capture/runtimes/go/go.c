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

/* Checks are made of conditional jumps, and of these with 64 bits: mov, lea, sub and cmp. */
static bool is_of_check(uint8_t rex, uint8_t opcode)
{
	return (rex & 0xf8) == 0x48 && opcode && strchr("\x29\x3b\x3d\x81\x89\x8b\x8d\xc7", opcode);
}

/* It ends with the first "jbe" after the limit has been read. */
static struct stack_check x86_64_check(struct cursor code, uint8_t g)
{
	const uint8_t *start = code.at;
	bool loaded_g = false, read_limit = false;

	for (int i = 0; i < LONGEST_CHECK; i++) {
		struct decoded next = {0};

		decode_x86(&(struct code_place){.machine = &machine_x86_64, .bytes = code}, &next);

		struct cursor bytes = cursor_split(&code, next.size);
		const bool is_thread_local = cursor_skip_text(&bytes, "\x64");
		const uint8_t first = cursor_u8(&bytes), opcode = cursor_u8(&bytes);
		const uint8_t operand = cursor_u8(&bytes);
		const uint8_t base = (operand & 7) == 4 ? cursor_u8(&bytes) : operand;

		if (next.control == CONTROL_BRANCH && (first == 0x0f || first >> 4 == 7)) {
			if (read_limit && (first == 0x0f ? opcode == 0x86 : first == 0x76))
				return (struct stack_check){(uint64_t)(code.at - start), !loaded_g};
			continue;
		}
		if (!is_of_check(first, opcode))
			break;
		read_limit |= (opcode == 0x3b || (opcode == 0x8b && loaded_g)) &&
			      operand >> 6 == 1 && is_limit_offset(cursor_u8(&bytes)) &&
			      (loaded_g || ((first & 1) << 3 | (base & 7)) == g);
		loaded_g |= is_thread_local;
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
	return symbol_address(binary, "runtime.goexit.abi0") && !ends_with(name, ".abi0");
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

	uint64_t text_end = symbol_address(binary, "runtime.etext"); /* 0 in a stripped file */

	if (text_end && (address < symbol_address(binary, "runtime.text") || address >= text_end))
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
