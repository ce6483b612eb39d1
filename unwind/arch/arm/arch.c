/* 32-bit Arm's calling convention, kernel code and hooks. */
#include "unwind/arch/arm/operations.h"
#include "unwind/walk/guesses.h"

/* The procedure call standard for 32-bit Arm, with and without VFP, as hooks of struct arch. */

#define WORD 4
#define ARGUMENT_HALVES 16 /* s0 to s15 */

static bool goes_in_vfp(const struct passing *passing, const struct shape *shape)
{
	return (passing->file_flags & EF_ARM_ABI_FLOAT_HARD) && !passing->is_variadic &&
	       shape_is_only_floats(shape) &&
	       (shape->leaves[0].size == WORD || shape->leaves[0].size == 2 * WORD);
}

/* It takes the first free run of registers. If there is none, no later argument gets any. */
static bool pass_in_vfp(struct passing *passing, const struct shape *shape, struct passed *passed)
{
	const struct vector_registers *vectors = &machine_arm.vectors;
	const uint64_t unit = shape->leaves[0].size, step = unit / WORD,
		       halves = shape->size / WORD;

	for (uint64_t at = 0; at + halves <= ARGUMENT_HALVES; at += step) {
		uint32_t run = (uint32_t)(BIT(halves) - 1) << at;

		if (passing->taken_halves & run)
			continue;
		passing->taken_halves |= run;
		for (uint64_t i = 0; i < halves / step; i++)
			passed->pieces[passed->piece_count++] = (struct passed_piece){
				i * unit, unit,
				(step == 1 ? vectors->first_half : vectors->first) + at / step + i};
		return true;
	}
	passing->taken_halves = UINT32_MAX;
	return false;
}

static void arm_pass_result(struct passing *passing, const struct shape *shape)
{
	bool is_composite = shape->is_aggregate || shape->leaf_count > 1;

	passing->generals += shape->needs_address ||
			     (is_composite && shape->size > WORD && !goes_in_vfp(passing, shape));
}

static void arm_pass_argument(struct passing *passing, const struct shape *shape,
			      struct passed *passed)
{
	const struct register_list registers = machine_arm.arguments;
	uint64_t size = shape->needs_address ? WORD : shape->size;
	uint64_t alignment = !shape->needs_address && shape->alignment > WORD ? 2 * WORD : WORD;

	*passed = (struct passed){.by_address = shape->needs_address};
	if (goes_in_vfp(passing, shape)) {
		if (!pass_in_vfp(passing, shape, passed))
			pass_on_stack(passing, size, alignment, passed);
		return;
	}
	passing->generals = roundup(passing->generals, alignment / WORD);
	/* Only the first that reaches the stack may be split. */
	if (passing->generals < registers.count &&
	    (!passing->stack || passing->generals + howmany(size, WORD) <= registers.count)) {
		pass_in_words(passing, registers.numbers, registers.count, WORD, size, passed);
		return;
	}
	passing->generals = registers.count;
	pass_on_stack(passing, size, alignment, passed);
}

/* What a kernel maps into every Arm process without a file: its helpers, and its signal returns. */

/* Of the registers in a signal frame that has no siginfo_t. */
#define ARM_PLAIN_SIGNAL_OFFSET 32

#define HELPERS_START 0xffff0f60
#define HELPERS_END 0xffff1000
#define HELPER_SIZE 32
#define PLAIN_FRAME_MARK 0x5ac3c35a /* in its uc_flags */

static const char *arm_name_helper(uint64_t address)
{
	static const char *const names[] = {"__kuser_cmpxchg64", "__kuser_cmpxchg64",
					    "__kuser_memory_barrier", "__kuser_cmpxchg",
					    "__kuser_get_tls"};

	return address >= HELPERS_START && address < HELPERS_END
		       ? names[(address - HELPERS_START) / HELPER_SIZE]
		       : NULL;
}

/*
 * All but the first are leaves. That one saves r4 to r7, or without ldrexd r4 to r6 and lr. Its
 * length differs between kernels, so only its ends are certain.
 */
static bool find_helper_row(uint64_t address, struct row *row)
{
	const uint64_t earliest_pop = 36, into = address - HELPERS_START;

	row_at_entry(&machine_arm, row);
	if (!into || into >= 2 * HELPER_SIZE)
		return true;
	row->cfa.offset = 16;
	for (uint8_t i = 4; i <= 7; i++)
		row->registers[i] = at_cfa(4 * i - 32);
	return into <= earliest_pop;
}

/* A core has the page's bytes, and other recordings its name. */
static bool is_signal_page(struct walk *walk, uint64_t pc)
{
	const struct region *region = space_region(walk->space, pc);
	uint64_t both;

	if (!region || strcmp(region->map.path, "[sigpage]") == 0)
		return region;
	if (region->file || !memory_peek(&walk->state.memory, pc, &both) ||
	    !memory_peek(&walk->state.memory, pc + 4, &both))
		return false;
	frame_state_read(&walk->state, pc, sizeof(both), &both);
	return arch_trampoline_in(&arch_arm, cursor_over(&both, sizeof(both)));
}

static bool arm_find_kernel_row(struct walk *walk, struct place pc, struct row *row)
{
	uint64_t first;

	if (pc.exact && arm_name_helper(pc.address))
		return find_helper_row(pc.address, row);
	if (!is_signal_page(walk, pc.address) ||
	    !frame_state_read_word(&walk->state, frame_state_sp(&walk->state), &first))
		return false;
	row_in_trampoline(&machine_arm, first == PLAIN_FRAME_MARK ? ARM_PLAIN_SIGNAL_OFFSET : 0,
			  row);
	return true;
}

#define BX_PC 0x4778

/* ldr ip, [pc, #4]; add ip, ip, pc; ldr pc, [ip]; and the distance */
static bool read_long_stub(struct cursor *code, uint64_t address, struct plt_stub *stub)
{
	bool fits = cursor_u64(code) == 0xe59cf000e08cc00f;

	stub->target = (uint32_t)(address + 12 + cursor_u32(code));
	return fits;
}

/* add ip, pc, #part; add ip, ip, #part, once or twice; ldr pc, [ip, #rest]! */
static bool read_short_stub(uint32_t word, struct cursor *code, uint64_t address,
			    struct plt_stub *stub)
{
	uint32_t slot = (uint32_t)address + 8;

	for (int i = 0; i < 3 && word >> 12 == (i ? 0xe28cc : 0xe28fc);
	     i++, word = cursor_u32(code))
		slot += a32_immediate(word);
	stub->target = slot + field(word, 0, 12);
	return slot != address + 8 && word >> 12 == 0xe5bcf;
}

/* An entry that Thumb code jumps to starts with a change of instruction set. */
static bool read_plt_stub(struct cursor code, uint64_t address, struct plt_stub *stub)
{
	const uint8_t *start = code.at;
	uint32_t word = cursor_u32(&code);

	if (field(word, 0, 16) == BX_PC) {
		word = cursor_u32(&code);
		address += sizeof(word);
	}

	bool found = word == 0xe59fc004 ? read_long_stub(&code, address, stub)
					: read_short_stub(word, &code, address, stub);

	stub->size = stub->stride = (uint64_t)(code.at - start);
	return found && !code.failed;
}

/* Each moves SYS_sigreturn or SYS_rt_sigreturn to r7, and has an svc with any number. */
static const struct trampoline trampolines[] = {
	{"\x77\x70\xa0\xe3\0\0\0\xef", 8, 4, ARM_PLAIN_SIGNAL_OFFSET, 0x70},
	{"\xad\x70\xa0\xe3\0\0\0\xef", 8, 4, 0, 0x70},
	{"\x4f\xf0\x77\x07\0\xdf", 6, 4, ARM_PLAIN_SIGNAL_OFFSET, 0x10},
	{"\x4f\xf0\xad\x07\0\xdf", 6, 4, 0, 0x10},
	{"\x77\x27\0\xdf", 4, 2, ARM_PLAIN_SIGNAL_OFFSET, 0x04},
	{"\xad\x27\0\xdf", 4, 2, 0, 0x04},
	{0},
};

const struct arch arch_arm = {
	.machine = &machine_arm,
	.decoder = &arm_decoder,
	.trampolines = trampolines,
	.thumb_fp = ARM_THUMB_FP,
	.coroutine_end = "\x04\0\xb0\xe1", /* movs r0, r4 */
	.coroutine_end_size = 4,
	.read_plt_stub = read_plt_stub,
	.plt_alignment = 4,
	.name_fixed_code = arm_name_helper,
	.find_kernel_row = arm_find_kernel_row,
	.step_without_rule = guess_in_generated_code,
	.pass_result = arm_pass_result,
	.pass_argument = arm_pass_argument,
};
