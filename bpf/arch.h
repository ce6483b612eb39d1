/* All that the BPF program knows about an architecture. Registers are the words of pt_regs. */
#ifndef BPF_ARCH_H
#define BPF_ARCH_H

#include "bpf/kernel.h"

#include <stdbool.h>

#if defined(__TARGET_ARCH_x86)

#define ARCH_REGISTER_COUNT 21
#define ARCH_PC 16
#define ARCH_SP 19
#define ARCH_FP 4
#define ARCH_RED_ZONE 128
/* Where a signal frame has the interrupted registers, counting from its uc_stack. */
#define ARCH_SIGNAL_FP 104
#define ARCH_SIGNAL_SP 144
/* Where Go keeps the goroutine: a register, and an offset from the thread pointer, or 0. */
#define ARCH_GO_REGISTER 1
#define ARCH_GO_TLS (-8)

static inline bool arch_is_32_bit(const __u64 *registers)
{
	const unsigned cs = 17, user32_cs = 0x23;

	return (__u16)registers[cs] == user32_cs;
}

static inline __u64 arch_thread_pointer(const struct task_struct *task)
{
	return task->thread.fsbase;
}

#else
#error "the recorder does not support this architecture; `make offline` builds the rest"
#endif

#endif
