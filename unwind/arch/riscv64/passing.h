/* RISC-V's calling convention, as hooks of struct arch. */
#ifndef UNWIND_ARCH_RISCV64_PASSING_H
#define UNWIND_ARCH_RISCV64_PASSING_H

#include "unwind/arch/passing.h"

void riscv64_pass_result(struct passing *passing, const struct shape *shape);
void riscv64_pass_argument(struct passing *passing, const struct shape *shape,
			   struct passed *passed);

#endif
