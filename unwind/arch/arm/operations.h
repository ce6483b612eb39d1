/* The operations that the ARM and Thumb instruction sets encode in their own ways. */
#ifndef UNWIND_ARCH_ARM_OPERATIONS_H
#define UNWIND_ARCH_ARM_OPERATIONS_H

#include "formats/machine/numbers.h"
#include "unwind/arch/instruction.h"

/* Halves from here up start a 32-bit Thumb instruction. */
#define THUMB_LONG 0xe800

/* A load or store of one register, or of two. */
struct arm_transfer {
	uint8_t data[2], count;
	uint8_t base;
	int32_t offset;
	bool is_load;
	bool is_word;	 /* and not a byte or a half */
	bool is_indexed; /* by a register, in the place of the offset */
	bool after;	 /* the offset is added only after the access */
	bool writes_back;
};

/* A load or store of a list of registers. */
struct arm_block {
	uint16_t list;
	uint8_t base;
	bool is_load, upwards, before, writes_back;
};

/* Writing the pc is a computed jump. */
void arm_clobber(struct instruction *instruction, uint8_t number);
void arm_constant(struct instruction *instruction, uint8_t to, uint32_t value);
/* to = from + amount */
void arm_sum(struct instruction *instruction, uint8_t to, uint8_t from, uint32_t amount);
/* to = from + index * factor */
void arm_scaled_sum(struct instruction *instruction, uint8_t to, uint8_t from, uint8_t index,
		    uint32_t factor);
/* to = from << shift */
void arm_shift(struct instruction *instruction, uint8_t to, uint8_t from, uint32_t shift);
void arm_transfer(struct instruction *instruction, const struct code_window *code,
		  struct arm_transfer transfer);
void arm_block(struct instruction *instruction, struct arm_block block);
/* Floating point too. Both sets have the same low 28 bits for these. */
void arm_coprocessor(struct instruction *instruction, uint32_t word);
/* Returns through a register. */
void arm_return(struct instruction *instruction, uint8_t through);
/* The distance is from the pc, as the instruction reads it. */
void arm_jump(struct instruction *instruction, enum flow flow, const struct code_window *code,
	      int32_t distance);

static inline bool arm_is_thumb(const struct code_window *code)
{
	return code->address & THUMB_BIT;
}

/* How far from the instruction is the pc that it finds its literals by. */
static inline int32_t arm_literal_base(const struct code_window *code)
{
	return arm_is_thumb(code) ? 4 - (int32_t)(code->address & 2) : 8;
}

/* An instruction's condition, from its field. */
static inline uint8_t arm_condition(uint32_t encoded)
{
	return encoded < 14 ? (uint8_t)encoded + 2 : 0;
}

static inline uint32_t arm_rotate(uint32_t value, uint32_t right)
{
	return value >> right | value << (-right & 31);
}

/* The ARM instruction set, by the encoding groups of the Arm Architecture Reference Manual. */

void a32_decode(const struct code_window *code, struct instruction *instruction);

/* The operand of an instruction that has a rotated constant. */
static inline uint32_t a32_immediate(uint32_t word)
{
	return arm_rotate(field(word, 0, 8), 2 * field(word, 8, 4));
}

/* The Thumb instruction set, by the encoding groups of the Arm Architecture Reference Manual. */

void thumb_decode(const struct code_window *code, struct instruction *instruction);

/* Whether the half at a distance from the instruction is the second one of another. */
bool thumb_is_second_half(const struct code_window *code, int64_t distance);

/* The two halves at a distance from the instruction, the first on top. */
static inline uint32_t thumb_read(const struct code_window *code, int64_t distance)
{
	return window_read(code, distance, 2) << 16 | window_read(code, distance + 2, 2);
}

#endif
