/* The data that compilers put among Arm's instructions: literals, and the tables of switches. */
#ifndef UNWIND_ARCH_ARM_EMBEDDED_DATA_H
#define UNWIND_ARCH_ARM_EMBEDDED_DATA_H

#include "unwind/arch/instruction.h"

/* Whether the word that holds the byte at a distance from the instruction is a literal. */
bool arm_is_literal(const struct code_window *code, int64_t distance);

/* Whether the instruction, of some size, is followed by padding at most and then by a literal. */
bool arm_precedes_literal(const struct code_window *code, size_t size);

/* For a computed jump. 0 if it has no table that is known. */
uint16_t arm_case_count(const struct code_window *code);
uint64_t arm_case_target(const struct code_window *code, size_t index);

#endif
