#include "unwind/arch/arm/decode.h"

#include "unwind/arch/arm/a32.h"
#include "unwind/arch/arm/embedded_data.h"
#include "unwind/arch/arm/thumb.h"

#define STUB_SIZE 12	  /* of a veneer */
#define EVIDENCE_REACH 32 /* in words, each way */

static void decode_alone(const struct code_window *code, struct instruction *instruction)
{
	(arm_is_thumb(code) ? thumb_decode : a32_decode)(code, instruction);
}

/* Of a program under 64 MiB, or a distance within one. */
static bool may_be_address(const struct code_window *code)
{
	return !(code->address & 2) && (uint32_t)(window_read(code, 0, 4) + 64 * MIB) < 128 * MIB;
}

static void decode(void *state, const struct code_window *code, struct instruction *instruction)
{
	(void)state;
	decode_alone(code, instruction);
	/* The low half of many an address looks like a push, and so like a function's start. */
	if (arm_is_thumb(code) && instruction_lowers(instruction, ARM_SP) && may_be_address(code) &&
	    arm_is_literal(code, 0))
		*instruction = (struct instruction){.size = 2, .flow = FLOW_STOP};
	if (instruction->flow == FLOW_COMPUTED)
		instruction->case_count = arm_case_count(code);
	if (instruction->flow == FLOW_CALL || instruction->flow == FLOW_SYSCALL)
		instruction->never_returns = arm_precedes_literal(code, instruction->size);
}

static size_t size_before(const struct code_window *code)
{
	size_t size = !arm_is_thumb(code) || thumb_is_second_half(code, -2) ? 4 : 2;

	return size <= (size_t)(code->at - code->start) ? size : 0;
}

/* Whether a call of this size and instruction set, to within the code, ends at code->at. */
static bool follows_call_of(const struct code_window *code, ptrdiff_t size, bool is_thumb)
{
	struct instruction call = {0};

	if (code->at - code->start < size)
		return false;
	decode_alone(&(struct code_window){code->start, code->at - size, code->at,
					   (code->address - (uint64_t)size) | is_thumb},
		     &call);

	int64_t distance = (int32_t)(call.target - code->address);

	return call.flow == FLOW_CALL && call.size == size &&
	       (!call.target ||
		(distance >= code->start - code->at && distance < code->end - code->at));
}

static bool follows_thumb_call(const struct code_window *code)
{
	return follows_call_of(code, 4, true) ||
	       (follows_call_of(code, 2, true) && !field(window_read(code, -2, 2), 0, 3));
}

static bool follows_call(const struct code_window *code)
{
	return follows_thumb_call(code) || follows_call_of(code, 4, false);
}

/*
 * How strongly a word speaks for the ARM set, as a logarithm of the odds. Most of its instructions
 * start with the condition "always", which in Thumb is only a jump or a few long instructions.
 */
static int evidence_of(uint32_t word)
{
	uint32_t top = word >> 24, next = field(word, 16, 8);

	if (word >> 8 == 0xe12fff || word >> 16 == 0xe1a0 || word >> 16 == 0xe3a0)
		return 7;
	if (word == 0xe92d4008 || word == 0xe8bd8008) /* all that _init and _fini are made of */
		return 12;
	if (word >> 12 == 0xe92d4 || word >> 12 == 0xe8bd8)
		return 3;
	if (top >= 0xe0 && top <= 0xe5)
		return top == 0xe0 ? 1 : 4;
	if (field(word, 24, 4) == 10 && (field(word, 12, 12) == 0 || field(word, 12, 12) == 0xfff))
		return 3; /* a near jump */
	if (top == 0xeb || top == 0xec || top == 0xed || top == 0xee)
		return top == 0xeb && next && next != 0xff ? -1 : 1;
	if (top >= 0xe6 && top <= 0xea)
		return top == 0xe7 || top == 0xea ? -1 : 0;
	if ((top >= 0xf2 && top <= 0xf5) || top == 0 || top == 0xff)
		return 0; /* vectors, prefetches and literals */
	/* Conditions are mostly on arithmetic, loads and stores. */
	return top < 0xe0 && (field(word, 24, 4) <= 5 || field(word, 24, 4) == 8) &&
			       top >> 4 != 6 && top >> 4 != 7 && top >> 4 != 4
		       ? 0
		       : -3;
}

static bool ends_thumb_run(uint32_t half)
{
	return half == 0x4770 || half >> 8 == 0xbd || half == 0xe8bd || half == 0xbf00 ||
	       half >> 8 == 0xe7;
}

/* A return, a jump, padding or a literal, in either set. */
static bool may_end_function(uint32_t word)
{
	return word >> 24 == 0xea || word >> 4 == 0xe12fff1 || (word & 0xfe00f000) == 0xe400f000 ||
	       word >> 24 == 0 || word >> 24 == 0xff || word == 0xe320f000 ||
	       ends_thumb_run(word >> 16) || ends_thumb_run(field(word, 0, 16));
}

/* What the words on one side say. Less of it carries over a place where a function may end. */
static int evidence_from(const struct code_window *code, int64_t side)
{
	int sum = 0;

	for (int64_t at = side * 4 * EVIDENCE_REACH; at; at -= side * 4) {
		int most = may_end_function(window_read(code, side > 0 ? at - 4 : at, 4)) ? 6 : 20;

		sum = MAX(-most, MIN(most, sum + evidence_of(window_read(code, at, 4))));
	}
	return sum;
}

/* "bx pc" and a filler, with which veneers and PLT entries for Thumb callers start. */
static bool is_change_of_set(uint32_t word)
{
	return word == 0x46c04778 || word == 0xe7fd4778;
}

/* Nothing that a sample holds tells for certain: perf's registers have no status word. */
static bool is_thumb(const struct code_window *code, bool exact, int stated)
{
	if (code->address % 4 || (exact && is_change_of_set(window_read(code, 0, 4))))
		return true;
	for (int64_t at = -4; exact && at > -STUB_SIZE; at -= 4)
		if (is_change_of_set(window_read(code, at, 4)) &&
		    window_read(code, 0, 4) >> 28 == 14)
			return false;
	if (!exact && follows_thumb_call(code) != follows_call_of(code, 4, false))
		return follows_thumb_call(code);
	if (stated >= 0)
		return stated;
	return evidence_from(code, -1) + evidence_of(window_read(code, 0, 4)) +
		       evidence_from(code, 1) <=
	       0;
}

const struct decoder arm_decoder = {.decode = decode,
				    .follows_call = follows_call,
				    .case_target = arm_case_target,
				    .size_before = size_before,
				    .is_thumb = is_thumb};
