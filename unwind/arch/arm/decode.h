/* What the instructions of 32-bit Arm do. Its two instruction sets have a file each. */
#ifndef UNWIND_ARCH_ARM_DECODE_H
#define UNWIND_ARCH_ARM_DECODE_H

#include "unwind/arch/instruction.h"

extern const struct decoder arm_decoder;

#endif
