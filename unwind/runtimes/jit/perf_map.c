/* perf-PID.map: a line "START SIZE NAME" for each piece of code, the numbers in hexadecimal. */
#include "unwind/runtimes/jit/jit_table.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool is_blank(uint8_t byte)
{
	return byte == ' ' || byte == '\t';
}

static void skip_blanks(struct cursor *line)
{
	while (cursor_left(line) && is_blank(*line->at))
		line->at++;
}

static int digit_value(uint8_t byte)
{
	int letter = byte | 0x20;

	if (byte >= '0' && byte <= '9')
		return byte - '0';
	return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

/* Takes a number and the blanks around it. */
static bool take_number(struct cursor *line, uint64_t *value)
{
	skip_blanks(line);
	if (cursor_left(line) > 2 && line->at[0] == '0' && (line->at[1] | 0x20) == 'x')
		line->at += 2;

	const uint8_t *start = line->at;

	for (*value = 0; cursor_left(line) && !is_blank(*line->at); line->at++) {
		int digit = digit_value(*line->at);

		if (digit < 0 || *value >> 60)
			return false;
		*value = *value << 4 | (uint64_t)digit;
	}
	if (line->at == start)
		return false;
	skip_blanks(line);
	return true;
}

static int parse_line(struct jit_table *table, struct cursor line, struct unspool_error *error)
{
	uint64_t start, size;

	while (cursor_left(&line) && is_blank(line.end[-1]))
		line.end--;
	if (!take_number(&line, &start) || !take_number(&line, &size) || !cursor_left(&line))
		return 0;

	const char *name =
		arena_text(&table->strings.arena, (const char *)line.at, cursor_left(&line));

	if (!name)
		return fail_memory(error);
	return jit_table_add(
		table, (struct jit_code){.start = start, .end = start + size, .name = name}, error);
}

int perf_map_parse(struct jit_table *table, struct cursor text, struct unspool_error *error)
{
	if (cursor_left(&text) >= 3 && memcmp(text.at, BYTE_ORDER_MARK, 3) == 0)
		text.at += 3;
	while (cursor_left(&text)) {
		size_t length = 0;

		while (length < cursor_left(&text) && text.at[length] != '\n' &&
		       text.at[length] != '\r')
			length++;
		TRY(parse_line(table, cursor_split(&text, length), error));
		cursor_take(&text, cursor_left(&text) > 0);
	}
	return jit_table_index(table, error);
}
