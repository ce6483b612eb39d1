/* The Thumb instruction set, by the encoding groups of the Arm Architecture Reference Manual. */
#ifndef UNWIND_ARCH_ARM_THUMB_H
#define UNWIND_ARCH_ARM_THUMB_H

#include "unwind/arch/arm/operations.h"

void thumb_decode(const struct code_window *code, struct instruction *instruction);

/* Whether the half at a distance from the instruction is the second one of another. */
bool thumb_is_second_half(const struct code_window *code, int64_t distance);

/* The two halves at a distance from the instruction, the first on top. */
static inline uint32_t thumb_read(const struct code_window *code, int64_t distance)
{
	return window_read(code, distance, 2) << 16 | window_read(code, distance + 2, 2);
}

#endif
