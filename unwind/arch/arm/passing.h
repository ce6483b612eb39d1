/* The procedure call standard for 32-bit Arm, with and without VFP, as hooks of struct arch. */
#ifndef UNWIND_ARCH_ARM_PASSING_H
#define UNWIND_ARCH_ARM_PASSING_H

#include "unwind/arch/passing.h"

void arm_pass_result(struct passing *passing, const struct shape *shape);
void arm_pass_argument(struct passing *passing, const struct shape *shape, struct passed *passed);

#endif
