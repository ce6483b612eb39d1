/* What a kernel maps into every Arm process without a file: its helpers, and its signal returns. */
#ifndef UNWIND_ARCH_ARM_KERNEL_CODE_H
#define UNWIND_ARCH_ARM_KERNEL_CODE_H

#include "unwind/arch/arch.h"

/* Of the registers in a signal frame that has no siginfo_t. */
#define ARM_PLAIN_SIGNAL_OFFSET 32

/* These are hooks of struct arch. */
const char *arm_name_helper(uint64_t address);
bool arm_find_kernel_row(struct walk *walk, struct place pc, struct row *row);

#endif
