/* What recording must do in its own way on a machine. Each has a file here. */
#ifndef CAPTURE_ARCH_ARCH_H
#define CAPTURE_ARCH_ARCH_H

#include "bpf/wire.h"
#include "formats/base/cursor.h"
#include "formats/machine/registers.h"

#include <errno.h>
#include <linux/types.h>

/* These read the operands of a USDT note, piece by piece. Each says whether it could. */

/* Finds how far a symbol lies from a probe, in addresses. */
typedef bool symbol_distance(void *context, const char *name, int64_t *distance);

struct operands {
	const char *at;
	symbol_distance *find;
	void *context;
};

bool operands_take(struct operands *parser, const char *text);
/* Adds it to *number. */
bool operands_take_number(struct operands *parser, __s64 *number);
/* The same after any "#". */
bool operands_take_constant(struct operands *parser, __s64 *number);
/* By any of its names on a machine. */
bool operands_take_register(struct operands *parser, const struct machine *machine,
			    uint8_t *number);
bool operands_take_name(struct operands *parser, char name[static 256]);

/* Follows code byte by byte. Set the first two members, and zero the rest. */
struct address_scan {
	bool is_fixed; /* the program isn't position-independent */
	uint64_t got;  /* its address */
	uint64_t partial[REGISTER_COUNT];
};

struct host_arch {
	const struct machine *machine;
	/* One operand of a USDT note. It gives DWARF's numbers for registers. */
	bool (*take_operand)(struct operands *parser, struct wire_argument *argument);
	/* Optional. The address that an instruction here would put in a register, or 0. */
	uint64_t (*address_taken)(struct address_scan *scan, struct cursor code, uint64_t address);

	/* Optional. For WIRE_AFTER_BREAKPOINT: mends pt_regs, given the word at SP. */
	void (*rewind_breakpoint)(uint64_t *registers, uint64_t top_of_stack);
	/* Optional. The bits of a return address that hold its signature, on this processor. */
	uint64_t (*signature_mask)(void);
	/* Optional. In bytes, unless a thread asks for another; 0 if this processor has none. */
	uint64_t (*vector_length)(void);
	/* The word of pt_regs that has a system call's first argument, if its register has not. */
	uint8_t first_argument_word;
	/* Of a 32-bit machine: the name of each system call, from 0 up, with a space after it. */
	const char *syscall_names;
};

extern const struct host_arch host_x86_64, host_i386, host_aarch64, host_arm, host_riscv64;

/* Their syscall_names, which a 64-bit machine's headers need not have. */
extern const char i386_syscalls[], arm_syscalls[];

/* The kernel's, which may be a 64-bit one under a 32-bit recorder. */
const struct machine *host_machine(void);

/* Whether the kernel runs that machine's programs. */
bool host_runs(const struct machine *machine);

const struct host_arch *host_arch_of(const struct machine *machine);

static inline const struct host_arch *host_arch(void)
{
	return host_arch_of(host_machine());
}

/* Which word of the kernel's pt_regs holds a register of a machine that it runs. */
uint8_t host_word(const struct machine *machine, uint8_t number);

/* Takes a place with DWARF's numbers for registers, and gives it with the kernel's. */
struct wire_argument argument_on_host(const struct machine *machine, struct wire_argument argument);

/* Where arguments are: in these registers, and then on the stack from an offset above SP. */
struct wire_site arguments_by_convention(const struct machine *machine,
					 struct register_list registers, int64_t stack_offset);

/* At a C function's first instruction. */
struct wire_site arguments_of_function(const struct machine *machine);
struct wire_site arguments_of_syscall(const struct machine *machine);

/*
 * From a USDT note's assembler operands, such as "-4@%edi 8@16(%rsp)". The list ends before the
 * first that isn't an integer in a place that can be read.
 */
struct wire_site arguments_of_usdt(const struct machine *machine, const char *operands,
				   symbol_distance *find, void *context);

#endif
