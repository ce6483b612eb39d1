/* The System V conventions for x86-64 and i386, as hooks of struct arch. */
#ifndef UNWIND_ARCH_X86_PASSING_H
#define UNWIND_ARCH_X86_PASSING_H

#include "unwind/arch/passing.h"

void x86_64_pass_result(struct passing *passing, const struct shape *shape);
void x86_64_pass_argument(struct passing *passing, const struct shape *shape,
			  struct passed *passed);
void i386_pass_result(struct passing *passing, const struct shape *shape);
void i386_pass_argument(struct passing *passing, const struct shape *shape, struct passed *passed);

#endif
