/* Where this architecture keeps arguments. */
#ifndef CAPTURE_TRIGGERS_ARGUMENTS_H
#define CAPTURE_TRIGGERS_ARGUMENTS_H

#include "bpf/wire.h"
#include "formats/base/common.h"

/* In these words of pt_regs, and then on the stack from an offset above SP. */
struct wire_site arguments_by_convention(const uint8_t *registers, size_t count,
					 size_t stack_offset);

/* At a C function's first instruction. */
struct wire_site arguments_of_function(void);
struct wire_site arguments_of_syscall(void);

/* Finds how far a symbol lies from a probe, in addresses. */
typedef bool symbol_distance(void *context, const char *name, int64_t *distance);

/*
 * From a USDT note's assembler operands, such as "-4@%edi 8@16(%rsp)". The list ends before the
 * first that isn't an integer in a place that can be read.
 */
struct wire_site arguments_of_usdt(const char *operands, symbol_distance *find, void *context);

#endif
