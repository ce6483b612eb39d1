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
	uint64_t size;
	uint64_t stride; /* how far on the next can start */
};

struct arch {
	const struct machine *machine;
	const struct decoder *decoder;

	/* The instructions that return from a signal handler, and where the last of them starts. */
	const char *trampoline;
	uint8_t trampoline_size, trampoline_last;
	/* How the C library's code starts that a function given to makecontext returns to. */
	char coroutine_end[4];

	/* False unless an entry starts with these bytes. */
	bool (*read_plt_stub)(struct cursor code, uint64_t address, struct plt_stub *stub);
	uint8_t plt_alignment;

	/* Optional. Corrects what toolchains are known to get wrong in the row for a place. */
	void (*mend_cfi)(const struct frame_table *table, const struct fde *fde, struct place place,
			 struct row *row);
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

extern const struct arch arch_x86_64, arch_aarch64;

/* There is one for each machine that can be unwound. */
const struct arch *arch_of(const struct machine *machine);

#endif
