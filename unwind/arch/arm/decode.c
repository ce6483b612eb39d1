
#include "unwind/arch/arm/operations.h"

/* The data that compilers put among Arm's instructions: literals, and the tables of switches. */

#define LITERAL_REACH 4100
#define NO_LITERAL INT32_MIN
#define CASE_LIMIT 4096
#define CHECK_REACH 24		/* in bytes, from a switch's range check to its jump */
#define CASE_REACH (256 * 1024) /* from its jump to any of its cases */

/* Each gives the offset of the literal that an instruction uses. */

static int32_t thumb_literal(uint32_t word)
{
	if (word >> 27 == 9 || word >> 27 == 20) /* ldr and adr */
		return 4 * (int32_t)field(word, 16, 8);
	if (word >> 16 == 0xf8df)
		return (int32_t)field(word, 0, 12);
	if (word >> 16 == 0xe9df || (word & 0xffbf0e00) == 0xed9f0a00) /* ldrd and vldr */
		return 4 * (int32_t)field(word, 0, 8);
	if ((word & 0xfbff8000) == 0xf20f0000) /* adr.w */
		return (int32_t)(field(word, 26, 1) << 11 | field(word, 12, 3) << 8 |
				 field(word, 0, 8));
	return NO_LITERAL;
}

static int32_t a32_literal(uint32_t word)
{
	if (field(word, 16, 12) == 0x59f)
		return (int32_t)field(word, 0, 12);
	if ((word & 0x0fff00f0) == 0x01cf00d0) /* ldrd */
		return (int32_t)(field(word, 8, 4) << 4 | field(word, 0, 4));
	if ((word & 0x0fbf0e00) == 0x0d9f0a00) /* vldr */
		return 4 * (int32_t)field(word, 0, 8);
	return field(word, 16, 12) == 0x28f ? (int32_t)a32_immediate(word) : NO_LITERAL; /* adr */
}

static bool is_thumb_padding(uint32_t half)
{
	return half == 0xbf00 || half == 0x46c0 || !half;
}

static bool is_long_padding(const struct code_window *code, int64_t distance)
{
	uint32_t word = window_read(code, distance, 4);

	return arm_is_thumb(code) ? word == 0x8000f3af || word == 0x46c046c0
				  : word == 0xe320f000 || word == 0xe1a00000;
}

/* Every literal has an instruction before it that uses it. Other literals may look like one. */
static bool is_literal(const struct code_window *code, int64_t distance, bool checks_user)
{
	const bool is_thumb = arm_is_thumb(code);
	const int64_t skew = (int64_t)(code->address & 2),
		      word = distance - ((skew + distance) & 3);
	const int64_t first = MAX(word - LITERAL_REACH, code->start - code->at);

	for (int64_t at = word - (is_thumb ? 2 : 4); at >= first; at -= is_thumb ? 2 : 4) {
		int64_t used =
			is_thumb ? at + 4 - ((skew + at) & 2) + thumb_literal(thumb_read(code, at))
				 : at + 8 + a32_literal(window_read(code, at, 4));

		if (used == word && !(is_thumb && thumb_is_second_half(code, at)) &&
		    !(checks_user && is_literal(code, at, false)))
			return true;
	}
	return false;
}

/* Whether the instruction, of some size, is followed by padding at most and then by a literal. */
static bool arm_precedes_literal(const struct code_window *code, size_t size)
{
	int64_t next = (int64_t)size;

	if ((code->address + size) & 2) {
		if (!is_thumb_padding(window_read(code, next, 2)))
			return false;
		next += 2;
	}
	return is_literal(code, next + (is_long_padding(code, next) ? 4 : 0), true);
}

enum table_kind {
	TABLE_BYTES, /* these two count halves from the table's start */
	TABLE_HALVES,
	TABLE_WORDS, /* addresses, or distances from the table's start */
	TABLE_JUMPS,
};

struct table {
	enum table_kind kind;
	int64_t start; /* from the jump */
	size_t entry_size;
};

static bool is_long_jump(const struct code_window *code, int64_t distance)
{
	return arm_is_thumb(code) ? (thumb_read(code, distance) & 0xf800d000) == 0xf0009000
				  : window_read(code, distance, 4) >> 24 == 0xea;
}

/* Any table follows its jump directly, or after the jump to the default case. */
static struct table table_of(const struct code_window *code)
{
	uint32_t word = arm_is_thumb(code) ? thumb_read(code, 0) : window_read(code, 0, 4);
	int64_t start = arm_is_thumb(code) && word >> 16 < THUMB_LONG ? 2 : 4;

	if (arm_is_thumb(code) && (word & 0xffffffe0) == 0xe8dff000)
		return field(word, 4, 1) ? (struct table){TABLE_HALVES, 4, 2}
					 : (struct table){TABLE_BYTES, 4, 1};
	if (!arm_is_thumb(code) && field(word, 16, 4) == ARM_PC && field(word, 4, 24) != 0x12fff1)
		return (struct table){field(word, 26, 1) ? TABLE_WORDS : TABLE_JUMPS, 8, 4};
	start += ((int64_t)(code->address & 2) + start) % 4;
	return (struct table){is_long_jump(code, start) && is_long_jump(code, start + 4)
				      ? TABLE_JUMPS
				      : TABLE_WORDS,
			      start, 4};
}

/* From the jump. */
static int64_t case_distance(const struct code_window *code, struct table table, size_t index)
{
	int64_t at = table.start + (int64_t)(index * table.entry_size);
	uint32_t entry = window_read(code, at, table.entry_size);
	int32_t as_address = (int32_t)((entry & ~THUMB_BIT) - (code->address & ~THUMB_BIT));

	if (table.kind == TABLE_JUMPS)
		return at;
	if (table.kind != TABLE_WORDS)
		return table.start + 2 * (int64_t)entry;
	return llabs(as_address) < llabs((int32_t)entry)
		       ? as_address
		       : table.start + (int32_t)(entry & ~THUMB_BIT);
}

/* One more than the constant of the last comparison, or 0. */
static size_t checked_count(const struct code_window *code)
{
	for (int64_t at = -2; at >= -CHECK_REACH; at -= 2) {
		uint32_t word =
			arm_is_thumb(code) ? thumb_read(code, at) : window_read(code, at, 4);

		if (!arm_is_thumb(code) && at % 4 == 0 && word >> 20 == 0xe35)
			return (size_t)a32_immediate(word) + 1;
		if (!arm_is_thumb(code) || thumb_is_second_half(code, at))
			continue;
		if (word >> 27 == 5)
			return field(word, 16, 8) + 1;
		if ((word & 0xfff0ff00) == 0xf1b00f00)
			return field(word, 0, 8) + 1;
	}
	return 0;
}

/* Whether the code takes the table's address, so that words there are no pool of literals. */
static bool is_addressed(const struct code_window *code, struct table table)
{
	const int64_t skew = (int64_t)(code->address & 2);

	if (!arm_is_thumb(code) && table.start == 8)
		return true;
	for (int64_t at = -2; at >= -CHECK_REACH; at -= 2) {
		uint32_t thumb = thumb_read(code, at), a32 = window_read(code, at, 4);

		if (arm_is_thumb(code)
			    ? (thumb >> 27 == 20 || thumb >> 16 == 0xf20f) &&
				      at + 4 - ((skew + at) & 2) + thumb_literal(thumb) ==
					      table.start
			    : field(a32, 16, 12) == 0x28f &&
				      at + 8 + a32_literal(a32) == table.start)
			return true;
	}
	return false;
}

/*
 * For a computed jump. 0 if it has no table that is known. A table ends where its range check says,
 * and at the latest where its first case starts.
 */
static uint16_t arm_case_count(const struct code_window *code)
{
	const struct table table = table_of(code);
	const size_t checked = checked_count(code);
	int64_t end = code->end - code->at, at = table.start;
	size_t count = 0;

	if (table.kind == TABLE_WORDS && !is_addressed(code, table))
		return 0;
	for (; count < MIN(checked ?: CASE_LIMIT, CASE_LIMIT) &&
	       at + (int64_t)table.entry_size <= end;
	     count++, at += (int64_t)table.entry_size) {
		int64_t distance = case_distance(code, table, count);

		if (table.kind == TABLE_JUMPS) {
			/* Unrolled code is entered like a table of jumps, at its first instruction
			 * too. */
			if (count && !is_long_jump(code, at - 4))
				break;
		} else if (llabs(distance) > CASE_REACH || (distance > 0 && distance <= at)) {
			break;
		} else if (distance > 0) {
			end = MIN(end, distance);
		}
	}
	return (uint16_t)count;
}

static uint64_t arm_case_target(const struct code_window *code, size_t index)
{
	return code->address + (uint64_t)case_distance(code, table_of(code), index);
}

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
	    is_literal(code, 0, true))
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
