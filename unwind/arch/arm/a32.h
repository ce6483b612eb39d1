/* The ARM instruction set, by the encoding groups of the Arm Architecture Reference Manual. */
#ifndef UNWIND_ARCH_ARM_A32_H
#define UNWIND_ARCH_ARM_A32_H

#include "unwind/arch/arm/operations.h"

void a32_decode(const struct code_window *code, struct instruction *instruction);

/* The operand of an instruction that has a rotated constant. */
static inline uint32_t a32_immediate(uint32_t word)
{
	return arm_rotate(field(word, 0, 8), 2 * field(word, 8, 4));
}

#endif
