/* The terms in which a machine's calling convention says where an argument goes. */
#ifndef UNWIND_ARCH_PASSING_H
#define UNWIND_ARCH_PASSING_H

#include "formats/base/common.h"

#define SHAPE_LEAF_LIMIT 16
#define PASSING_PIECE_LIMIT 4

/* A type, as the numbers that it is made of. */
struct shape {
	uint64_t size, alignment;
	bool needs_address; /* a class that can't be copied bit by bit */
	size_t leaf_count;  /* of which only the first are listed */
	struct shape_leaf {
		uint64_t offset, size;
		bool is_float;
	} leaves[SHAPE_LEAF_LIMIT];
};

/* What the arguments so far have taken. All zeroes is nothing. */
struct passing {
	size_t generals, vectors;
	uint64_t stack;
};

struct passed {
	bool by_address;       /* what follows is where a pointer to it is */
	uint64_t stack_offset; /* from the CFA, if it has no pieces */
	size_t piece_count;
	struct passed_piece {
		uint64_t offset, size;
		uint8_t number; /* of a register */
	} pieces[PASSING_PIECE_LIMIT];
};

static inline void pass_on_stack(struct passing *passing, uint64_t size, uint64_t alignment,
				 struct passed *passed)
{
	passed->piece_count = 0;
	passed->stack_offset = roundup(passing->stack, alignment);
	passing->stack = passed->stack_offset + size;
}

#endif
