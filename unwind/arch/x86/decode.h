/* What the instructions of x86-64 and i386 do. */
#ifndef UNWIND_ARCH_X86_DECODE_H
#define UNWIND_ARCH_X86_DECODE_H

#include "unwind/arch/instruction.h"

extern const struct decoder x86_64_decoder, i386_decoder;

#endif
