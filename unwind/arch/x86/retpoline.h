/*
 * Steps out of a retpoline, where the code alone doesn't say which rule holds. Both are hooks of
 * struct arch, for x86-64 and i386.
 */
#ifndef UNWIND_ARCH_X86_RETPOLINE_H
#define UNWIND_ARCH_X86_RETPOLINE_H

#include "formats/base/common.h"

/* pause; lfence; jmp back: where a retpoline holds up speculation, just before its working part. */
#define SPECULATION_TRAP "\xf3\x90\x0f\xae\xe8\xeb\xf9"
#define SPECULATION_TRAP_SIZE (sizeof(SPECULATION_TRAP) - 1)
/* gcc's begins with a call over the trap, and goes on with `mov %reg, (%sp); ret`. */
#define CALL_AND_TRAP "\xe8\x07\0\0\0" SPECULATION_TRAP
#define CALL_AND_TRAP_SIZE (sizeof(CALL_AND_TRAP) - 1)

/* Whether the bytes are `mov %reg, (%sp); ret`, after any REX prefix. */
static inline bool is_retpoline_exit(uint32_t bytes)
{
	return (bytes & 0xffffc7ff) == 0xc3240489;
}

struct walk;

int step_out_of_lazy_retpoline(struct walk *walk);
int follow_retpoline_of_goto(struct walk *walk);

#endif
