/* All that the BPF program knows about an architecture. Registers are the words of pt_regs. */
#ifndef BPF_ARCH_H
#define BPF_ARCH_H

#include "bpf/kernel.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

/* One at a time, because all of arm64's would take half of a BPF program's stack. */
static __always_inline __u64 register_at(const __u64 *registers, unsigned index)
{
	__u64 value;

	bpf_probe_read_kernel(&value, sizeof(value), registers + index);
	return value;
}

#if defined(__TARGET_ARCH_x86)

#define ARCH_REGISTER_COUNT 21
#define ARCH_SP_32_BIT 19
#define ARCH_RED_ZONE 128
/* Where a signal frame has the interrupted registers, counting from its uc_stack. */
#define ARCH_SIGNAL_FP 104
#define ARCH_SIGNAL_SP 144

static inline bool arch_is_32_bit(const __u64 *registers)
{
	const unsigned cs = 17, user32_cs = 0x23;

	return (__u16)register_at(registers, cs) == user32_cs;
}

static inline __u64 arch_thread_pointer(const struct task_struct *task)
{
	return task->thread.fsbase;
}

/* A pc that is on a breakpoint has been moved back already, and only padding comes before it. */
static inline bool arch_follows_breakpoint(__u64 pc)
{
	const __u8 int3 = 0xcc;
	__u8 bytes[2];

	return !bpf_probe_read_user(bytes, sizeof(bytes), (void *)(pc - 1)) && bytes[0] == int3 &&
	       bytes[1] != int3;
}

#elif defined(__TARGET_ARCH_arm64)

#define ARCH_REGISTER_COUNT 34
#define ARCH_SP_32_BIT 13
/* The ABI has none, but a runtime may keep its caller's frame pointer just below SP. */
#define ARCH_RED_ZONE 16
#define ARCH_SIGNAL_FP 400
#define ARCH_SIGNAL_SP 416

static inline bool arch_is_32_bit(const __u64 *registers)
{
	const unsigned pstate = 33, mode32 = 0x10;

	return register_at(registers, pstate) & mode32;
}

/* As of clone or the last context switch. Only a main thread sets its own, and has no need of it.
 */
static inline __u64 arch_thread_pointer(const struct task_struct *task)
{
	return task->thread.uw.tp_value;
}

/* A breakpoint leaves the pc on itself. */
static inline bool arch_follows_breakpoint(__u64 pc)
{
	(void)pc;
	return false;
}

#else
#error "the recorder does not support this architecture; `make offline` builds the rest"
#endif

#endif
