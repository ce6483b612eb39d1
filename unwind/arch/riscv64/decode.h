/* What the instructions of 64-bit RISC-V do. */
#ifndef UNWIND_ARCH_RISCV64_DECODE_H
#define UNWIND_ARCH_RISCV64_DECODE_H

#include "unwind/arch/instruction.h"

extern const struct decoder riscv64_decoder;

#endif
