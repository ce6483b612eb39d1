/* Follows the frame pointer of x86-64 or i386, as a hook of struct arch. */
#ifndef UNWIND_ARCH_X86_FRAMES_H
#define UNWIND_ARCH_X86_FRAMES_H

#include "unwind/arch/arch.h"

int x86_step_without_rule(struct walk *walk, bool exact);

#endif
