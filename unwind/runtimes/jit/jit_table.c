#include "unwind/runtimes/jit/jit_table.h"
#include "formats/recording/jitdump.h"

#include <ctype.h>

/* A JVM announces code from another thread, when it may be running already. */
#define ANNOUNCEMENT_DELAY_NS NS_PER_SECOND
#define COVER_LIMIT 64

/* Code is taken to be no older than what was added before it. */
static int jit_table_add(struct jit_table *table, struct jit_code code, struct unspool_error *error)
{
	size_t count = table->codes.count;

	if (code.end <= code.start || count == JIT_CODE_LIMIT)
		return 0;
	if (count)
		code.time_ns = MAX(code.time_ns, table->codes.items[count - 1].time_ns);
	code.key = hash_text(0, code.name);
	return vector_push(&table->codes, code) ? 0 : fail_memory(error);
}

static bool collect_edges(struct jit_table *table)
{
	size_t count = 0;

	vector_for_each (code, &table->codes)
		if (!vector_push(&table->edges, code->start) ||
		    !vector_push(&table->edges, code->end))
			return false;
	vector_sort(&table->edges, compare_leading_u64);
	vector_for_each (edge, &table->edges)
		if (!count || *edge != table->edges.items[count - 1])
			table->edges.items[count++] = *edge;
	table->edges.count = count;
	return true;
}

/* Leaf 0 is for the addresses below every edge, and the last for those above. */
static size_t leaf_count(const struct jit_table *table)
{
	return table->edges.count + 1;
}

static size_t leaf_node(const struct jit_table *table, uint64_t address)
{
	return leaf_count(table) + vector_rank(&table->edges, address);
}

/* The fewest nodes that make up a code's range. Returns how many. */
static size_t cover(const struct jit_table *table, const struct jit_code *code,
		    size_t nodes[COVER_LIMIT])
{
	size_t low = leaf_node(table, code->start), high = leaf_node(table, code->end), count = 0;

	for (; low < high; low /= 2, high /= 2) {
		if (low % 2)
			nodes[count++] = low++;
		if (high % 2)
			nodes[count++] = --high;
	}
	return count;
}

static int jit_table_index(struct jit_table *table, struct unspool_error *error)
{
	size_t nodes[COVER_LIMIT];

	TRY_ALLOC(collect_edges(table), error);

	size_t node_count = 2 * leaf_count(table);
	uint32_t *starts = table->node_starts = calloc(node_count + 1, sizeof(*starts));

	TRY_ALLOC(starts, error);
	vector_for_each (code, &table->codes)
		for (size_t i = cover(table, code, nodes); i--;)
			starts[nodes[i]]++;
	for (size_t node = 0; node < node_count; node++)
		starts[node + 1] += starts[node];
	table->members = calloc((size_t)starts[node_count] + 1, sizeof(*table->members));
	TRY_ALLOC(table->members, error);
	for (size_t index = table->codes.count; index--;)
		for (size_t i = cover(table, &table->codes.items[index], nodes); i--;)
			table->members[--starts[nodes[i]]] = (uint32_t)index;
	return 0;
}

/* The place in a node's list of the first code that is newer than the time. */
static size_t first_newer(const struct jit_table *table, size_t node, uint64_t time_ns)
{
	size_t low = table->node_starts[node], high = table->node_starts[node + 1];

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (table->codes.items[table->members[middle]].time_ns <= time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct jit_code *jit_table_find(const struct jit_table *table, uint64_t address,
				      uint64_t time_ns)
{
	const struct jit_code *codes = table->codes.items;
	size_t known = 0, next = SIZE_MAX; /* `known` is an index plus one */

	if (!table->codes.count)
		return NULL;
	for (size_t node = leaf_node(table, address); node; node /= 2) {
		size_t place = first_newer(table, node, time_ns ?: UINT64_MAX);

		if (place > table->node_starts[node])
			known = MAX(known, (size_t)table->members[place - 1] + 1);
		if (place < table->node_starts[node + 1])
			next = MIN(next, table->members[place]);
	}
	if (known && codes[known - 1].name)
		return &codes[known - 1];
	if (next != SIZE_MAX && codes[next].name &&
	    codes[next].time_ns - time_ns <= ANNOUNCEMENT_DELAY_NS)
		return &codes[next];
	return NULL;
}

const struct jit_line *jit_table_line(const struct jit_table *table, const struct jit_code *code,
				      uint64_t address)
{
	if (!code->line_count)
		return NULL;

	const struct jit_line *lines = table->lines.items + code->first_line;
	size_t count =
		count_at_most(lines, code->line_count, sizeof(*lines), address - code->start);

	return count ? &lines[count - 1] : NULL;
}

void jit_table_free(struct jit_table *table)
{
	free(table->codes.items);
	free(table->lines.items);
	free(table->edges.items);
	free(table->node_starts);
	free(table->members);
	strings_free(&table->strings);
	*table = (struct jit_table){0};
}

/*
 * The two files in which a process names its generated code. jit-PID.dump has timed records of code
 * that is loaded or moved, and of its source lines. perf-PID.map has a line "START SIZE NAME" for
 * each piece, with the numbers in hexadecimal.
 */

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

/* Some versions of V8 write freed memory for the names, so that the entries don't add up. */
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
		TRY_ALLOC(file, parser->error);
		TRY_ALLOC(vector_push(&table->lines, (struct jit_line){offset, file, line}),
			  parser->error);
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

	if (!cursor_copy(&fields, &load, sizeof(load)))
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
	if (table->codes.count > place)
		TRY_ALLOC(table_put_number(&parser->by_index, load.index, place + 1),
			  parser->error);
	return 0;
}

static int parse_move(struct parser *parser, struct cursor fields, uint64_t time_ns)
{
	struct jitdump_move move;

	if (!cursor_copy(&fields, &move, sizeof(move)))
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

	if (cursor_copy(&fields, &sizes, sizeof(sizes)))
		parser->unwinding = cursor_split(&fields, sizes.size - sizes.header_size);
}

static int parse_records(struct parser *parser, struct cursor bytes, bool timed)
{
	struct jitdump_record record;

	while (cursor_copy(&bytes, &record, sizeof(record)) && record.size >= sizeof(record)) {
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

	if (!cursor_copy(&bytes, &header, sizeof(header)) || header.magic != JITDUMP_MAGIC ||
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

/* Takes a number and the blanks around it. */
static bool take_number(struct cursor *line, uint64_t *value)
{
	skip_blanks(line);
	if (cursor_left(line) > 2 && line->at[0] == '0' && (line->at[1] | 0x20) == 'x')
		line->at += 2;

	const uint8_t *start = line->at;

	for (*value = 0; cursor_left(line) && !is_blank(*line->at); line->at++) {
		if (!isxdigit(*line->at) || *value >> 60)
			return false;
		*value = *value << 4 |
			 (uint64_t)(isdigit(*line->at) ? *line->at - '0'
						       : (*line->at | 0x20) - 'a' + 10);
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

	TRY_ALLOC(name, error);
	return jit_table_add(
		table, (struct jit_code){.start = start, .end = start + size, .name = name}, error);
}

int perf_map_parse(struct jit_table *table, struct cursor text, struct unspool_error *error)
{
	cursor_skip_text(&text, BYTE_ORDER_MARK);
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
