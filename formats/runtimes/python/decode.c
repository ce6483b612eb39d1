/* From a copied code object to a name, a file and a line. */
#include "formats/base/text.h"
#include "formats/runtimes/python/python.h"

#include <limits.h>

#define NO_LINE_IN_3_10 (-128)
/* Tools may leave a table short, but a place this far beyond one was never in its code. */
#define FAR_OFFSET (64 * 1024)
#define OUTSIDE_CODE INT64_MIN

/* The kinds of entries in a table of 3.11 and later, above those that stay on their line. */
enum {
	ENTRY_NEAR = 10, /* to 12: it moves on by this much more than ENTRY_NEAR */
	ENTRY_LINE = 13,
	ENTRY_LONG,
	ENTRY_NO_LINE,
};

static void add_character(struct buffer *out, uint32_t point)
{
	/* That is how Python holds the bytes of a path that aren't text. */
	if (point >= 0xdc80 && point <= 0xdcff)
		buffer_add_char(out, (char)point);
	else
		text_add_code_point(out, point ?: '?');
}

static void take_string(struct cursor *object, struct buffer *out)
{
	struct cursor kind = chain_take_piece(object), characters = chain_take_piece(object);
	uint64_t width = cursor_u64(&kind);

	if (width == 1 || width == 2 || width == 4)
		while (cursor_left(&characters) >= width)
			add_character(out, (uint32_t)cursor_uint(&characters, width));
}

/* Each of these gives the line of the byte at an offset, or 0 if it has none. */

/* Pairs of steps in the bytecode and in lines. */
static int64_t line_in_3_9(struct cursor table, int64_t line, uint32_t offset)
{
	bool is_cut = cursor_left(&table) >= RECIPE_PIECE_LIMIT;

	for (uint64_t at = 0; cursor_left(&table) >= 2; line += (int8_t)cursor_u8(&table))
		if ((at += cursor_u8(&table)) > offset)
			return line;
	return is_cut ? 0 : line;
}

/* Pairs of a length of bytecode and the step to its line. */
static int64_t line_in_3_10(struct cursor table, int64_t line, uint32_t offset)
{
	for (uint64_t end = 0; cursor_left(&table) >= 2;) {
		end += cursor_u8(&table);

		int8_t step = (int8_t)cursor_u8(&table);

		line += step == NO_LINE_IN_3_10 ? 0 : step;
		if (end > offset)
			return step == NO_LINE_IN_3_10 ? 0 : line;
	}
	return 0;
}

/* Six bits a byte, of which the lowest is the sign. */
static int64_t take_step(struct cursor *table)
{
	uint64_t value = 0;
	uint8_t byte = 0x40;

	for (unsigned shift = 0; byte & 0x40 && shift < 36; shift += 6) {
		byte = cursor_u8(table);
		value |= (uint64_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Only the first byte of an entry has its top bit set. It holds a kind and a length. */
static int64_t line_in_3_11(struct cursor table, int64_t line, uint32_t offset)
{
	bool covers_code = cursor_left(&table) && cursor_left(&table) < RECIPE_PIECE_LIMIT;
	uint64_t end = 0;

	while (cursor_left(&table)) {
		uint8_t first = cursor_u8(&table), kind = first >> 3 & 0xf;

		if (first < 0x80)
			continue;
		if (kind == ENTRY_LINE || kind == ENTRY_LONG)
			line += take_step(&table);
		else if (kind >= ENTRY_NEAR && kind < ENTRY_LINE)
			line += kind - ENTRY_NEAR;
		end += 2 * ((first & 7U) + UINT64_C(1));
		if (end > offset)
			return kind == ENTRY_NO_LINE || table.failed ? 0 : line;
	}
	return covers_code && offset - end >= FAR_OFFSET ? OUTSIDE_CODE : 0;
}

void python_decode(uint64_t version, struct cursor object, uint32_t position,
		   struct interpreted_place *place)
{
	struct cursor first = chain_take_piece(&object);
	int64_t line = (int32_t)cursor_u32(&first);

	take_string(&object, &place->function);
	take_string(&object, &place->file);

	struct cursor table = chain_take_piece(&object);
	uint32_t offset = position - PYTHON_POSITION_BIAS;

	if (table.failed || first.failed)
		line = 0;
	else if (position >= PYTHON_POSITION_BIAS)
		line = version == python_version(9)    ? line_in_3_9(table, line, offset)
		       : version == python_version(10) ? line_in_3_10(table, line, offset)
						       : line_in_3_11(table, line, offset);
	/* A frame that is being linked in can lead to a stale one. */
	if (line == OUTSIDE_CODE)
		place->function.size = 0;
	place->line = line > 0 && line <= INT_MAX ? (uint32_t)line : 0;
}
