/* What the instructions of aarch64 do. */
#ifndef UNWIND_ARCH_AARCH64_DECODE_H
#define UNWIND_ARCH_AARCH64_DECODE_H

#include "unwind/arch/instruction.h"

extern const struct decoder aarch64_decoder;

#endif
