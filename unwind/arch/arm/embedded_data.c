#include "unwind/arch/arm/embedded_data.h"

#include "unwind/arch/arm/a32.h"
#include "unwind/arch/arm/thumb.h"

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
static bool has_user(const struct code_window *code, int64_t distance, bool checks_user)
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
		    !(checks_user && has_user(code, at, false)))
			return true;
	}
	return false;
}

bool arm_is_literal(const struct code_window *code, int64_t distance)
{
	return has_user(code, distance, true);
}

bool arm_precedes_literal(const struct code_window *code, size_t size)
{
	int64_t next = (int64_t)size;

	if ((code->address + size) & 2) {
		if (!is_thumb_padding(window_read(code, next, 2)))
			return false;
		next += 2;
	}
	return arm_is_literal(code, next + (is_long_padding(code, next) ? 4 : 0));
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

/* A table ends where its range check says, and at the latest where its first case starts. */
uint16_t arm_case_count(const struct code_window *code)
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

uint64_t arm_case_target(const struct code_window *code, size_t index)
{
	return code->address + (uint64_t)case_distance(code, table_of(code), index);
}
