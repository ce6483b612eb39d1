#include "formats/machine/numbers.h"

#include "formats/machine/registers.h"

#define SKIP NO_REGISTER
#define ELF_PSTATE 33
#define PSTATE_32_BIT 0x10

/* struct user_pt_regs, enum perf_event_arm_regs and struct sigcontext all have DWARF's order. */
static const uint8_t order[] = {0,  1,	2,  3,	4,  5,	6,  7,	8,    9,  10,
				11, 12, 13, 14, 15, 16, 17, 18, 19,   20, 21,
				22, 23, 24, 25, 26, 27, 28, FP, LINK, SP, PC};

/* Not every kernel gives perf the pc in the place of x15 as well. */
static const uint8_t compat_elf_order[] = {
	0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, [15 ... SP] = SKIP, [PC] = 15};
static const uint8_t compat_perf_order[] = {
	0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, [16 ... SP] = SKIP, [PC] = 15};

static bool is_32_bit(struct unspool_words registers)
{
	return registers.count > ELF_PSTATE && (word_at(registers, ELF_PSTATE) & PSTATE_32_BIT);
}

/* A signature takes the bits that the kernel's size of address space leaves over. */
static uint64_t address_mask(const struct unspool_sample *sample, uint64_t highest_address)
{
	static const unsigned widths[] = {39, 42, 47, 48};
	const uint64_t without_tag = BIT(56) - 1;

	if (sample->flags & UNSPOOL_SAMPLE_PAC_KNOWN)
		return without_tag & ~sample->pac_mask;
	for (size_t i = 0; i < ARRAY_SIZE(widths); i++)
		if ((highest_address & without_tag) < BIT(widths[i]))
			return BIT(widths[i]) - 1;
	return BIT(52) - 1;
}

const struct machine machine_aarch64 = {
	.id = EM_AARCH64,
	.name = "aarch64",
	.listed_registers =
		" pc sp fp lr x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 "
		"x17 x18 x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 x29 x30 pst pstate vg "
		"cpsr fpsr fpcr tpidr ",
	.aliases = {"arm64", "armv8"}, /* a 32-bit simpleperf calls a 64-bit kernel the latter */
	.word_size = 8,
	.largest_page = 64 * KIB,
	.pc = PC,
	.sp = SP,
	.fp = FP,
	.link = LINK,
	.register_names = {"x0",  "x1",	 "x2",	"x3",  "x4",  "x5",  "x6",  "x7",  "x8",
			   "x9",  "x10", "x11", "x12", "x13", "x14", "x15", "x16", "x17",
			   "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26",
			   "x27", "x28", "x29", "x30", "sp",  "pc",  "vg"},
	.elf_order = {order, sizeof(order)},
	.compat = {&machine_arm,
		   {compat_elf_order, sizeof(compat_elf_order)},
		   {compat_perf_order, sizeof(compat_perf_order)}},
	.minidump = {{12, 0x8003}, 8, {order, sizeof(order)}},
	.perf_order = {order, sizeof(order)},
	.signal_order = {order, sizeof(order)},
	.signal_offset = 312,
	.perf_mask = BIT(PC + 1) - 1,
	.perf_extras = ~(BIT(40) - 1), /* the vector length */
	.return_column = LINK,
	.stack_alignment = 16,
	.red_zone = 16, /* the ABI has none, but Go keeps the frame pointer there */
	.callee_saved = BIT(LINK) - BIT(19),
	.arguments = {order, 8},
	.record_end = 16,
	.record_may_be_low = true,
	.null_fp_is_root = true,
	.syscall = {.number = 8,
		    .result = 0,
		    .arguments = {0, 1, 2, 3, 4, 5},
		    .clobbers = BIT(0),
		    .clone = 220,
		    .clone3 = 435,
		    .exit = 93,
		    .exit_group = 94},
	.vectors = {.first = 64,
		    .count = 32,
		    .size = 16,
		    .note = NT_PRFPREG,
		    .callee_saved = 0xff00,
		    .saved_size = 8},
	.vector_length =
		{.number = 46, .unit = 8, .note = NT_ARM_SVE, .note_offset = 8, .perf_number = 46},
	.relocations = {.pointers = {R_AARCH64_RELATIVE, R_AARCH64_ABS64},
			.function_slots = {R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT,
					   R_AARCH64_IRELATIVE}},
	.padding_bytes = "\x1f\x20\x03\xd5",
	.cfi_may_skip_steps = true, /* clang before 15 */
	.address_mask = address_mask,
	.is_32_bit = is_32_bit,
};
