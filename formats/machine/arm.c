#include "formats/machine/numbers.h"

#include "formats/machine/machine.h"

/* Every layout has DWARF's order. */
static const uint8_t order[] = {0, 1, 2,  3,	  4,	  5,	  6,	    7,
				8, 9, 10, ARM_FP, ARM_IP, ARM_SP, ARM_LINK, ARM_PC};

static uint64_t address_mask(const struct unspool_sample *sample, uint64_t highest_address)
{
	(void)sample, (void)highest_address;
	return UINT32_MAX - THUMB_BIT;
}

const struct machine machine_arm = {
	.id = EM_ARM,
	.name = "arm",
	.listed_registers =
		" pc sp fp lr ip sl r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 r13 r14 r15 "
		"cpsr fpscr fpsr fpcr tpidr tpidruro ",
	.word_size = 4,
	.largest_page = 64 * KIB,
	.pc = ARM_PC,
	.sp = ARM_SP,
	.fp = ARM_FP,
	.link = ARM_LINK,
	.register_names = {"r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11",
			   "r12", "sp", "lr", "pc"},
	.other_names = {[10] = "sl", "fp", "ip", "r13", "r14", "r15"},
	.elf_order = {order, sizeof(order)},
	.perf_order = {order, sizeof(order)},
	.signal_order = {order, sizeof(order)},
	.minidump = {{5, 5}, 4, {order, sizeof(order)}},
	.signal_offset = 160,
	.perf_mask = BIT(ARM_PC + 1) - 1,
	.return_column = ARM_LINK,
	.stack_alignment = 8,
	.thumb_bit = THUMB_BIT,
	.callee_saved = BIT(ARM_IP) - BIT(4),
	.arguments = {order, 4},
	.record_end = 8,
	.syscall = {.number = 7,
		    .result = 0,
		    .arguments = {0, 1, 2, 3, 4, 5},
		    .clobbers = BIT(0),
		    .clone = 120,
		    .clone3 = 435,
		    .exit = 1,
		    .exit_group = 248},
	.vectors = {.first = 256,
		    .count = 32,
		    .size = 8,
		    .first_half = 64,
		    .note = NT_ARM_VFP,
		    .callee_saved = 0xff00,
		    .saved_size = 8},
	.relocations = {.pointers = {R_ARM_RELATIVE, R_ARM_ABS32},
			.function_slots = {R_ARM_JUMP_SLOT, R_ARM_GLOB_DAT, R_ARM_IRELATIVE}},
	.padding_bytes = "\xbf\xd4",
	.cfi_may_skip_steps = true, /* clang */
	.address_mask = address_mask,
};
