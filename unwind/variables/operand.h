/* The arithmetic of DWARF's expressions, on numbers that have types. */
#ifndef UNWIND_VARIABLES_OPERAND_H
#define UNWIND_VARIABLES_OPERAND_H

#include "unwind/variables/absence.h"
#include "unwind/variables/dies.h"

enum operand_kind {
	OPERAND_GENERIC, /* a word, which is signed or not as the operation has it */
	OPERAND_UNSIGNED,
	OPERAND_SIGNED,
	OPERAND_FLOAT,
};

struct operand {
	uint64_t bits; /* zero above its size */
	uint8_t size;
	uint8_t kind; /* enum operand_kind */
};

static inline uint64_t bits_cut(uint64_t bits, uint64_t count)
{
	return count < 64 ? bits & (BIT(count) - 1) : bits;
}

static inline int64_t bits_signed(uint64_t bits, uint64_t count)
{
	return count - 1 < 64 ? (int64_t)(bits << (64 - count)) >> (64 - count) : 0;
}

/* Sets the size and kind from a base type, and leaves the bits. */
enum absence operand_set_type(struct operand *operand, Dwarf_Die *type);

/* Keeps the value, in the type that `result` has. */
enum absence operand_convert(struct operand from, struct operand *result);

/* Replaces `a` with the result. An operation that takes one operand ignores `b`. */
enum absence operand_calculate(uint8_t operation, struct operand *a, struct operand b);

#endif
