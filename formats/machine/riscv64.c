#include "formats/machine/numbers.h"

#include "formats/machine/machine.h"

#define NOTE_VECTOR 0x901 /* NT_RISCV_VECTOR */
#define CSR(number) (4096 + (number))

/* Every layout has the pc in the place of the zero register. */
static const uint8_t order[] = {RISCV_PC, 1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
				11,	  12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
				22,	  23, 24, 25, 26, 27, 28, 29, 30, 31};

const struct machine machine_riscv64 = {
	.id = EM_RISCV,
	.name = "riscv64",
	.listed_registers = " pc sp fp ra gp tp t0 t1 t2 t3 t4 t5 t6 s0 s1 s2 s3 s4 s5 s6 s7 s8 s9 "
			    "s10 s11 a0 a1 a2 a3 a4 a5 a6 a7 vlenb ",
	.word_size = 8,
	.largest_page = 4 * KIB,
	.pc = RISCV_PC,
	.sp = RISCV_SP,
	.fp = RISCV_S0,
	.link = RISCV_RA,
	.register_names = {NULL,  "ra", "sp", "gp", "tp", "t0", "t1",	"t2", "s0",
			   "s1",  "a0", "a1", "a2", "a3", "a4", "a5",	"a6", "a7",
			   "s2",  "s3", "s4", "s5", "s6", "s7", "s8",	"s9", "s10",
			   "s11", "t3", "t4", "t5", "t6", "pc", "vlenb"},
	.elf_order = {order, sizeof(order)},
	.perf_order = {order, sizeof(order)},
	.signal_order = {order, sizeof(order)},
	.minidump = {{0x8006, 0x8006}, 8, {order, sizeof(order)}},
	.thread_pointer_word = RISCV_TP,
	.signal_offset = 304,
	.perf_mask = BIT(32) - 1,
	.return_column = RISCV_RA,
	.stack_alignment = 16,
	.callee_saved = BIT(RISCV_S0) | BIT(RISCV_S1) | (BIT(RISCV_S11 + 1) - BIT(RISCV_S2)),
	.arguments = {order + RISCV_A0, 8},
	.syscall = {.number = RISCV_A7,
		    .result = RISCV_A0,
		    .arguments = {10, 11, 12, 13, 14, 15},
		    .clobbers = BIT(RISCV_A0),
		    .clone = 220,
		    .clone3 = 435,
		    .exit = 93,
		    .exit_group = 94},
	.vectors = {.first = 32,
		    .count = 32,
		    .size = 8,
		    .note = NT_PRFPREG,
		    .callee_saved = 0xffc0300,
		    .saved_size = 8},
	.vector_length = {.number = CSR(0xc22), .unit = 1, .note = NOTE_VECTOR, .note_offset = 32},
	.relocations = {.pointers = {R_RISCV_RELATIVE, R_RISCV_64},
			.function_slots = {R_RISCV_JUMP_SLOT, R_RISCV_JUMP_SLOT,
					   R_RISCV_IRELATIVE}},
	.padding_bytes = "\x01\x13",
	.cfi_may_skip_steps = true, /* clang before 20 */
};
