/* The terms in which a machine's calling convention says where an argument goes. */
#ifndef UNWIND_ARCH_PASSING_H
#define UNWIND_ARCH_PASSING_H

#include "formats/base/common.h"

#define SHAPE_LEAF_LIMIT 16
#define PASSING_PIECE_LIMIT 4

/* A type, as the numbers that it is made of. */
struct shape {
	uint64_t size, alignment;
	bool is_aggregate;  /* a struct, class or union */
	bool needs_address; /* a class that can't be copied bit by bit */
	size_t leaf_count;  /* of which only the first are listed */
	struct shape_leaf {
		uint64_t offset, size;
		bool is_float;
	} leaves[SHAPE_LEAF_LIMIT];
};

/* What the arguments so far have taken. Set the first two members, and zero the rest. */
struct passing {
	uint32_t file_flags; /* of the ELF header, which tell the variant of the convention */
	bool is_variadic;
	size_t generals, vectors;
	uint32_t taken_halves; /* of vector registers, where a later argument may fill a gap */
	uint64_t stack;
};

struct passed {
	bool by_address;       /* what follows is where a pointer to it is */
	uint64_t stack_offset; /* from the CFA, of all that isn't in pieces */
	bool is_split;	       /* it goes on from its last piece onto the stack */
	size_t piece_count;
	struct passed_piece {
		uint64_t offset, size;
		uint16_t number; /* of a register */
	} pieces[PASSING_PIECE_LIMIT];
};

/* Whether it is made of one to four floating-point numbers of one size, and nothing else. */
static inline bool shape_is_only_floats(const struct shape *shape)
{
	if (shape->needs_address || shape->leaf_count - 1 >= PASSING_PIECE_LIMIT)
		return false;
	for (size_t i = 0; i < shape->leaf_count; i++)
		if (!shape->leaves[i].is_float || shape->leaves[i].size != shape->leaves[0].size)
			return false;
	return shape->size % shape->leaves[0].size == 0 &&
	       shape->size <= shape->leaf_count * shape->leaves[0].size;
}

/* Puts as many words as fit in the registers that are left, and the rest on the stack. */
static inline void pass_in_words(struct passing *passing, const uint8_t *registers, size_t count,
				 uint64_t word, uint64_t size, struct passed *passed)
{
	uint64_t offset = 0;

	for (; offset < size && passing->generals < count; offset += word)
		passed->pieces[passed->piece_count++] =
			(struct passed_piece){offset, word, registers[passing->generals++]};
	passed->is_split = offset < size;
	passed->stack_offset = passing->stack;
	passing->stack += size - MIN(size, offset);
}

static inline void pass_on_stack(struct passing *passing, uint64_t size, uint64_t alignment,
				 struct passed *passed)
{
	passed->piece_count = 0;
	passed->stack_offset = roundup(passing->stack, alignment);
	passing->stack = passed->stack_offset + size;
}

#endif
