/* What recording must do in its own way on a machine. Each has a file here. */
#ifndef CAPTURE_ARCH_ARCH_H
#define CAPTURE_ARCH_ARCH_H

#include "bpf/wire.h"
#include "capture/arch/operands.h"
#include "formats/base/cursor.h"
#include "formats/machine/registers.h"

#include <errno.h>

/* Follows code byte by byte. Set the first member, and zero the rest. */
struct address_scan {
	bool is_fixed; /* the program isn't position-independent */
	uint64_t partial[REGISTER_COUNT];
};

/* A system call that a thread was seen to be blocked in. The pc is 0 if there was none. */
struct blocked_call {
	uint64_t first_argument, pc;
};

struct host_arch {
	const struct machine *machine;
	/* One operand of a USDT note. Its registers are words of pt_regs. */
	bool (*take_operand)(struct operands *parser, struct wire_argument *argument);
	/* The address that an instruction at these bytes would put in a register, or 0. */
	uint64_t (*address_taken)(struct address_scan *scan, struct cursor code, uint64_t address);
	/*
	 * Some calls, such as epoll_wait, fail with EINTR when ptrace stops their thread. If that
	 * has happened, changes pt_regs so that the call is made again, and returns true.
	 */
	bool (*restart_call)(uint64_t *registers, struct blocked_call call);

	/* Optional. For WIRE_AFTER_BREAKPOINT: mends pt_regs, given the word at SP. */
	void (*rewind_breakpoint)(uint64_t *registers, uint64_t top_of_stack);
	/* Optional. The bits of a return address that hold its signature, on this processor. */
	uint64_t (*signature_mask)(void);
};

extern const struct host_arch host_x86_64, host_aarch64;

const struct host_arch *host_arch(void);

/* Which word of this machine's pt_regs holds a register. */
static inline uint8_t host_word(uint8_t number)
{
	return registers_elf_word(HOST_MACHINE, number);
}

#endif
