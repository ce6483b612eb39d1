/* The procedure call standard for aarch64, as a hook of struct arch. */
#ifndef UNWIND_ARCH_AARCH64_PASSING_H
#define UNWIND_ARCH_AARCH64_PASSING_H

#include "unwind/arch/passing.h"

void aarch64_pass_argument(struct passing *passing, const struct shape *shape,
			   struct passed *passed);

#endif
