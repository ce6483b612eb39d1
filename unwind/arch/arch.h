/* What unwinding must do in its own way on a machine. Each has a folder here. */
#ifndef UNWIND_ARCH_ARCH_H
#define UNWIND_ARCH_ARCH_H

#include "formats/machine/registers.h"
#include "unwind/arch/instruction.h"
#include "unwind/arch/passing.h"
#include "unwind/arch/place.h"

struct fde;
struct frame_table;
struct row;
struct walk;

/* An entry of a procedure linkage table. */
struct plt_stub {
	bool is_lazy;
	uint64_t target; /* the GOT slot that it jumps through, or if lazy an index in .rela.plt */
	bool is_in_got;	 /* the slot's address counts from the GOT's */
	uint64_t size;
	uint64_t stride; /* how far on the next can start */
};

/* Instructions that return from a signal handler. */
struct trampoline {
	const char *bytes;
	uint8_t size;
	uint8_t last;	 /* where the last of them starts, if SP is the same there */
	uint16_t offset; /* in the place of the machine's signal_offset, or 0 */
	uint8_t any;	 /* a bit for each byte that may be anything */
};

struct arch {
	const struct machine *machine;
	const struct decoder *decoder;

	const struct trampoline *trampolines; /* ends with one of no size */
	const char *system_call; /* its instruction, if the decoder can't read backwards */
	uint8_t system_call_size;
	uint8_t thumb_fp; /* the frame pointer of Thumb code */
	/* The C library's code that a function given to makecontext returns to, and any call of it.
	 */
	const char *coroutine_end;
	uint8_t coroutine_end_size, coroutine_call_size;

	/* False unless an entry starts with these bytes. */
	bool (*read_plt_stub)(struct cursor code, uint64_t address, struct plt_stub *stub);
	uint8_t plt_alignment;

	/* Optional. Corrects what toolchains are known to get wrong in the row for a place. */
	void (*mend_cfi)(const struct frame_table *table, const struct fde *fde, struct place place,
			 struct row *row);
	/* Optional. The name of code that the kernel keeps at a fixed address, or NULL. */
	const char *(*name_fixed_code)(uint64_t address);
	/* Optional. The row for code of the kernel's that is in no file. */
	bool (*find_kernel_row)(struct walk *walk, struct place pc, struct row *row);
	/* Steps out of a frame that has no rule, with the help of walk/guesses.h. */
	int (*step_without_rule)(struct walk *walk, bool exact);

	/* The calling convention. The first is optional: it takes what a result's address needs. */
	void (*pass_result)(struct passing *passing, const struct shape *shape);
	void (*pass_argument)(struct passing *passing, const struct shape *shape,
			      struct passed *passed);

	/* Habits of the other engines. */
	uint64_t lost_by_libdw;		  /* registers that it forgets unless a rule names them */
	bool libunwind_reads_trampolines; /* and so knows one before stepping, not after */
};

extern const struct arch arch_x86_64, arch_i386, arch_aarch64, arch_arm, arch_riscv64;

/* There is one for each machine that can be unwound. */
const struct arch *arch_of(const struct machine *machine);

/* What any machine's name_fixed_code gives. No other has code at such an address. */
const char *arch_name_fixed_code(uint64_t address);

/* The trampoline that the bytes start with, or NULL. */
const struct trampoline *arch_trampoline_in(const struct arch *arch, struct cursor bytes);

#endif
