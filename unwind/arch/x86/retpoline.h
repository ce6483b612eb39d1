/* Knows the retpolines of x86-64 and i386 by their bytes, and steps out of them. */
#ifndef UNWIND_ARCH_X86_RETPOLINE_H
#define UNWIND_ARCH_X86_RETPOLINE_H

#include "formats/base/cursor.h"

/* pause; lfence; jmp back: where a retpoline holds up speculation, just before its working part. */
#define SPECULATION_TRAP "\xf3\x90\x0f\xae\xe8\xeb\xf9"
#define SPECULATION_TRAP_SIZE (sizeof(SPECULATION_TRAP) - 1)

/* Whether the bytes are `mov %reg, (%sp); ret`, after any REX prefix. */
static inline bool is_retpoline_exit(uint32_t bytes)
{
	return (bytes & 0xffffc7ff) == 0xc3240489;
}

/* The register that gcc's retpoline jumps through, if the bytes start with one; or NO_REGISTER. */
uint8_t retpoline_register(struct cursor bytes, bool is_64_bit);

struct walk;

/* Hooks of struct arch, for where the code alone doesn't say which rule holds. */
int step_out_of_lazy_retpoline(struct walk *walk);
int follow_retpoline_of_goto(struct walk *walk);

#endif
