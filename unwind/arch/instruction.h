/* What an instruction does, as far as finding a return address is concerned. */
#ifndef UNWIND_ARCH_INSTRUCTION_H
#define UNWIND_ARCH_INSTRUCTION_H

#include "formats/base/cursor.h"

enum flow {
	FLOW_STOP, /* a trap, or not an instruction */
	FLOW_NEXT,
	FLOW_PADDING,
	FLOW_SYSCALL,
	FLOW_CALL,   /* to `target`, or 0 if that isn't known */
	FLOW_BRANCH, /* to `target`, or on */
	FLOW_JUMP,
	FLOW_COMPUTED, /* a switch or a tail call: there is no telling which */
	FLOW_RETURN,   /* or a jump that can only be a tail call */
};

enum effect_kind {
	EFFECT_CONSTANT,   /* data = amount */
	EFFECT_ADD,	   /* data = base + amount */
	EFFECT_ADD_SCALED, /* data = base + amount * the register `index` */
	EFFECT_LOAD,	   /* data = the word at base + amount */
	EFFECT_STORE,	   /* the word at base + amount = data */
};

/* Registers go by their DWARF numbers. */
struct effect {
	uint8_t kind; /* enum effect_kind */
	uint8_t data, base, index;
	int32_t amount;
};

/* The effects happen in order, then the clobbering, then the flow. */
struct instruction {
	uint64_t target;
	uint64_t clobbers; /* a bit for each register left with a value of no interest */
	uint8_t size;
	uint8_t flow;	    /* enum flow */
	bool never_returns; /* of a call; not for the decoder to know */
	uint8_t effect_count;
	struct effect effects[3];
};

/* `at` is an instruction, and the code around it reaches from `start` to `end`. */
struct code_window {
	const uint8_t *start, *at, *end;
	uint64_t address;
};

static inline void instruction_add(struct instruction *instruction, enum effect_kind kind,
				   uint8_t data, uint8_t base, int32_t amount)
{
	instruction->effects[instruction->effect_count++] =
		(struct effect){.kind = kind, .data = data, .base = base, .amount = amount};
}

struct decoder {
	/* Optional. What `decode` needs as its state, for one thread at a time; NULL without
	 * memory. */
	void *(*open)(void);
	void (*close)(void *state);
	/* The instruction starts zeroed. */
	void (*decode)(void *state, const struct code_window *code,
		       struct instruction *instruction);
	/* Whether the instruction that ends at code->at can be a call. */
	bool (*follows_call)(const struct code_window *code);
	/* Optional. Whether a short function moves SP in a way that compilers leave out of its CFI.
	 */
	bool (*is_thunk)(const struct code_window *code, size_t size);
};

#endif
