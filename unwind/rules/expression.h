/*
 * The stack machine of DWARF's expressions, for both call frame information and variables. A user
 * decodes the operations, runs those that only it knows, and gives the rest to evaluator_run.
 */
#ifndef UNWIND_RULES_EXPRESSION_H
#define UNWIND_RULES_EXPRESSION_H

#include "formats/base/common.h"

#define EXPRESSION_STACK_LIMIT 64

/* Why there is no value. It is a result and not an error, and 0 means that there is one. */
enum absence {
	PRESENT,
	OPTIMIZED_OUT, /* the program didn't have it at that moment */
	NOT_RECORDED,
	UNSUPPORTED,
};

/* Returns the call's absence from the enclosing function, if it has one. */
#define NEED(call)                                  \
	do {                                        \
		enum absence need_absence = (call); \
		if (need_absence)                   \
			return need_absence;        \
	} while (0)

enum operand_kind {
	OPERAND_GENERIC, /* a word, which is signed or not as the operation has it */
	OPERAND_UNSIGNED,
	OPERAND_SIGNED,
	OPERAND_FLOAT,
};

struct operand {
	uint64_t bits; /* zero above its size */
	uint32_t size;
	enum operand_kind kind;
};

static inline uint64_t bits_cut(uint64_t bits, uint64_t count)
{
	return count < 64 ? bits & (BIT(count) - 1) : bits;
}

static inline int64_t bits_signed(uint64_t bits, uint64_t count)
{
	return count - 1 < 64 ? (int64_t)(bits << (64 - count)) >> (64 - count) : 0;
}

/* As libdw decodes it: a signed operand is extended to 64 bits. */
struct expression_step {
	uint8_t opcode;
	uint64_t number, number2;
};

/* A user sets every member. */
struct evaluator {
	void *context;
	enum absence (*read_register)(void *context, uint64_t dwarf_number, uint64_t *bits);
	/* Of 1 to 8 bytes. *bits starts as 0. */
	enum absence (*read_memory)(void *context, uint64_t address, size_t size, uint64_t *bits);
	uint8_t word_size;
	size_t height;
	struct operand *stack; /* room for EXPRESSION_STACK_LIMIT */
};

static inline struct operand evaluator_word(const struct evaluator *evaluator, uint64_t bits)
{
	return (struct operand){bits, evaluator->word_size, OPERAND_GENERIC};
}

/* Sets *jumps if the step is a branch that is taken. An unknown operation is UNSUPPORTED. */
enum absence evaluator_run(struct evaluator *evaluator, const struct expression_step *step,
			   bool *jumps);

/* For the operations that a user runs itself. `as` gives the type of what is pushed. */
enum absence evaluator_push(struct evaluator *evaluator, struct operand operand);
enum absence evaluator_pop(struct evaluator *evaluator, struct operand *operand);
enum absence evaluator_push_register(struct evaluator *evaluator, uint64_t number, uint64_t offset,
				     struct operand as);
/* From the address that it pops. */
enum absence evaluator_push_memory(struct evaluator *evaluator, uint64_t size, struct operand as);

/* Keeps the value, in the type that `result` has. */
enum absence operand_convert(struct operand from, struct operand *result);

#endif
