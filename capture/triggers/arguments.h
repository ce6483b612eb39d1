/* Where a machine that the kernel runs keeps arguments. */
#ifndef CAPTURE_TRIGGERS_ARGUMENTS_H
#define CAPTURE_TRIGGERS_ARGUMENTS_H

#include "capture/arch/arch.h"

/* Takes one with DWARF's numbers for registers, and gives it with the kernel's. */
struct wire_argument argument_on_host(const struct machine *machine, struct wire_argument argument);

/* In these registers, and then on the stack from an offset above SP. */
struct wire_site arguments_by_convention(const struct machine *machine,
					 struct register_list registers, int64_t stack_offset);

/* At a C function's first instruction. */
struct wire_site arguments_of_function(const struct machine *machine);
struct wire_site arguments_of_syscall(const struct machine *machine);

/*
 * From a USDT note's assembler operands, such as "-4@%edi 8@16(%rsp)". The list ends before the
 * first that isn't an integer in a place that can be read.
 */
struct wire_site arguments_of_usdt(const struct machine *machine, const char *operands,
				   symbol_distance *find, void *context);

#endif
