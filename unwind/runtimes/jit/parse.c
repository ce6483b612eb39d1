/*
 * The two files in which a process names its generated code. jit-PID.dump has timed records of code
 * that is loaded or moved, and of its source lines. perf-PID.map has a line "START SIZE NAME" for
 * each piece, with the numbers in hexadecimal.
 */
#include "formats/recording/jitdump.h"
#include "unwind/runtimes/jit/jit_table.h"

/* V8 adds to lines' addresses the ELF header that perf will add. */
#define V8_LINE_BIAS 64

struct parser {
	struct jit_table *table;
	struct table by_index; /* a load's own index -> its place in the table, plus one */
	/* Lines come before the code that they describe. */
	uint64_t lines_address, line_bias;
	size_t first_line, line_count;
	struct cursor unwinding; /* likewise */
	struct unspool_error *error;
};

static bool take_struct(struct cursor *bytes, void *fields, size_t size)
{
	const uint8_t *start = cursor_take(bytes, size);

	if (start)
		memcpy(fields, start, size);
	return start;
}

/* Some versions of V8 write freed memory for the names, NULs and all, so the entries don't add up.
 */
static bool lines_are_sound(struct cursor fields)
{
	cursor_u64(&fields);
	for (uint64_t left = cursor_u64(&fields); left && !fields.failed; left--) {
		cursor_take(&fields, 16);

		const char *name = cursor_string(&fields);

		if (!*name)
			return false;
		for (; *name; name++)
			if ((uint8_t)*name < ' ')
				return false;
	}
	return !fields.failed && cursor_left(&fields) < 8;
}

static int parse_lines(struct parser *parser, struct cursor fields)
{
	struct jit_table *table = parser->table;
	const char *file = NULL;

	parser->lines_address = cursor_u64(&fields);
	parser->first_line = table->lines.count;
	for (uint64_t left = cursor_u64(&fields); left; left--) {
		uint64_t offset = cursor_u64(&fields) - parser->lines_address - parser->line_bias;
		uint32_t line = cursor_u32(&fields);

		cursor_u32(&fields); /* a column or discriminator */

		const char *name = cursor_string(&fields);

		/* This byte alone stands for the previous name. */
		if (!file || strcmp(name, "\xff") != 0)
			file = strings_intern(&table->strings, name);
		if (!file || !vector_push(&table->lines, (struct jit_line){offset, file, line}))
			return fail_memory(parser->error);
	}
	parser->line_count = table->lines.count - parser->first_line;
	if (parser->line_count)
		qsort(table->lines.items + parser->first_line, parser->line_count,
		      sizeof(struct jit_line), compare_leading_u64);
	return 0;
}

static int parse_load(struct parser *parser, struct cursor fields, uint64_t time_ns)
{
	struct jit_table *table = parser->table;
	size_t place = table->codes.count;
	struct jitdump_load load;

	if (!take_struct(&fields, &load, sizeof(load)))
		return 0;

	const char *name = cursor_string(&fields);
	struct jit_code code = {.time_ns = time_ns,
				.start = load.code_address,
				.end = load.code_address + load.size,
				.bytes = cursor_split(&fields, load.size),
				.unwinding = parser->unwinding};

	parser->unwinding = (struct cursor){0};
	if ((*name || load.index == JITDUMP_COPY_INDEX) &&
	    !(code.name = strings_intern(&table->strings, name)))
		return fail_memory(parser->error);
	if (parser->lines_address == code.start) {
		code.first_line = parser->first_line;
		code.line_count = parser->line_count;
		parser->line_count = 0;
	}
	TRY(jit_table_add(table, code, parser->error));
	if (table->codes.count > place &&
	    !table_put_number(&parser->by_index, load.index, place + 1))
		return fail_memory(parser->error);
	return 0;
}

static int parse_move(struct parser *parser, struct cursor fields, uint64_t time_ns)
{
	struct jitdump_move move;

	if (!take_struct(&fields, &move, sizeof(move)))
		return 0;

	uint64_t number = table_get_number(&parser->by_index, move.index);
	struct jit_code gap = {
		.time_ns = time_ns, .start = move.from, .end = move.from + move.size};
	struct jit_code code = number ? parser->table->codes.items[number - 1] : gap;

	code.time_ns = time_ns;
	code.start = move.to;
	code.end = move.to + move.size;
	TRY(jit_table_add(parser->table, gap, parser->error));
	return jit_table_add(parser->table, code, parser->error);
}

static void parse_unwinding(struct parser *parser, struct cursor fields)
{
	struct jitdump_unwinding sizes;

	if (take_struct(&fields, &sizes, sizeof(sizes)))
		parser->unwinding = cursor_split(&fields, sizes.size - sizes.header_size);
}

static int parse_records(struct parser *parser, struct cursor bytes, bool timed)
{
	struct jitdump_record record;

	while (take_struct(&bytes, &record, sizeof(record)) && record.size >= sizeof(record)) {
		struct cursor fields = cursor_split(&bytes, record.size - sizeof(record));
		uint64_t time_ns = timed ? record.time : 0;

		if (record.type == JITDUMP_LOAD)
			TRY(parse_load(parser, fields, time_ns));
		else if (record.type == JITDUMP_MOVE)
			TRY(parse_move(parser, fields, time_ns));
		else if (record.type == JITDUMP_UNWINDING)
			parse_unwinding(parser, fields);
		else if (record.type == JITDUMP_LINES && lines_are_sound(fields))
			TRY(parse_lines(parser, fields));
	}
	return jit_table_index(parser->table, parser->error);
}

int jitdump_parse(struct jit_table *table, struct cursor bytes, struct unspool_error *error)
{
	struct parser parser = {.table = table, .error = error};
	struct jitdump_header header;

	if (!take_struct(&bytes, &header, sizeof(header)) || header.magic != JITDUMP_MAGIC ||
	    header.size < sizeof(header))
		return 0;
	cursor_take(&bytes, header.size - sizeof(header));
	parser.line_bias = header.padding == JITDUMP_V8_PADDING ? V8_LINE_BIAS : 0;

	int status = parse_records(&parser, bytes, !(header.flags & JITDUMP_ARCH_TIMESTAMP));

	table_free(&parser.by_index);
	return status;
}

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
