#include "formats/recording/jitdump.h"
#include "unwind/runtimes/jit/jit_table.h"

#include "formats/base/buffer.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define SECONDS(n) ((n)*NS_PER_SECOND)

static struct unspool_error error;

static const char *name_at(const struct jit_table *table, uint64_t address, uint64_t time_ns)
{
	const struct jit_code *code = jit_table_find(table, address, time_ns);

	return code ? code->name : "?";
}

static void parse_map(struct jit_table *table, const char *text)
{
	assert_int_equal(perf_map_parse(table, cursor_over(text, strlen(text)), &error), 0);
}

static void later_lines_win_where_they_overlap(void **state)
{
	CLEANUP(jit_table_free) struct jit_table table = {0};

	(void)state;
	parse_map(&table, "120 8 buried\n100 100 wide\n140 10 narrow\nf0 20 edge\n");
	assert_string_equal(name_at(&table, 0xef, 1), "?");
	assert_string_equal(name_at(&table, 0x10f, 1), "edge");
	assert_string_equal(name_at(&table, 0x120, 1), "wide");
	assert_string_equal(name_at(&table, 0x140, 1), "narrow");
	assert_string_equal(name_at(&table, 0x150, 1), "wide");
	assert_string_equal(name_at(&table, 0x200, 1), "?");
}

static void a_map_may_be_saved_in_any_way(void **state)
{
	static const char *const texts[] = {
		"a0 1f int f(a, b)",
		"\xef\xbb\xbf"
		"A0 1F int f(a, b)\r\n\r\n",
		"\ra0 1f int f(a, b)\rend",
		"My map\n\n  0xa0\t0X1f  int f(a, b) \na0 1",
		"a0 1f int f(a, b)\na0 0 empty\na0 ffffffffffffffff wraps\n100000000000000a0 1f "
		"long\n",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		CLEANUP(jit_table_free) struct jit_table table = {0};

		parse_map(&table, texts[i]);
		assert_int_equal(table.codes.count, 1);
		assert_string_equal(name_at(&table, 0xbe, 0), "int f(a, b)");
	}
}

static void add_record(struct buffer *dump, uint32_t type, uint64_t time_ns, const void *fields,
		       size_t size, const char *text)
{
	struct jitdump_record record = {type, (uint32_t)(sizeof(record) + size + strlen(text) + 1),
					time_ns};

	buffer_add(dump, &record, sizeof(record));
	buffer_add(dump, fields, size);
	buffer_add_string(dump, text);
}

static void build_dump(struct buffer *dump, uint64_t flags)
{
	struct jitdump_header header = {
		.magic = JITDUMP_MAGIC, .size = sizeof(header), .flags = flags};
	const uint64_t lines[] = {0x100, 1, 0x104, 42};
	struct jitdump_load old = {.code_address = 0x100, .size = 16, .index = 7};
	struct jitdump_move move = {.from = 0x100, .to = 0x200, .size = 16, .index = 7};
	struct jitdump_load new = {.code_address = 0x100, .size = 8, .index = 8};

	buffer_add(dump, &header, sizeof(header));
	add_record(dump, JITDUMP_LINES, SECONDS(10), lines, sizeof(lines), "a.js");
	add_record(dump, JITDUMP_LOAD, SECONDS(10), &old, sizeof(old), "old");
	add_record(dump, 99, SECONDS(15), &old, sizeof(old), "unknown");
	add_record(dump, JITDUMP_MOVE, SECONDS(20), &move, sizeof(move), "");
	add_record(dump, JITDUMP_LINES, SECONDS(30), lines, sizeof(lines), "\xc4)\x01");
	add_record(dump, JITDUMP_LOAD, SECONDS(30), &new, sizeof(new), "new");
}

static void a_dump_is_a_timeline(void **state)
{
	CLEANUP(jit_table_free) struct jit_table table = {0};
	CLEANUP(buffer_free) struct buffer dump = {0};

	(void)state;
	build_dump(&dump, 0);
	assert_int_equal(jitdump_parse(&table, cursor_over(dump.data, dump.size), &error), 0);
	assert_string_equal(name_at(&table, 0x100, SECONDS(5)), "?");
	assert_string_equal(name_at(&table, 0x100, SECONDS(10) - 1), "old");
	assert_string_equal(name_at(&table, 0x100, SECONDS(20) - 1), "old");
	assert_string_equal(name_at(&table, 0x100, SECONDS(20)), "?");
	assert_string_equal(name_at(&table, 0x100, SECONDS(30)), "new");
	assert_string_equal(name_at(&table, 0x100, 0), "new");
	assert_int_equal(jit_table_find(&table, 0x100, 0)->line_count, 0);

	const struct jit_code *moved = jit_table_find(&table, 0x20f, SECONDS(20));

	assert_string_equal(moved->name, "old");
	assert_null(jit_table_line(&table, moved, 0x203));
	assert_int_equal(jit_table_line(&table, moved, 0x204)->line, 42);
	assert_string_equal(jit_table_line(&table, moved, 0x20f)->file, "a.js");
}

static void cycle_counts_are_not_taken_for_times(void **state)
{
	CLEANUP(jit_table_free) struct jit_table table = {0};
	CLEANUP(buffer_free) struct buffer dump = {0};

	(void)state;
	build_dump(&dump, JITDUMP_ARCH_TIMESTAMP);
	assert_int_equal(jitdump_parse(&table, cursor_over(dump.data, dump.size), &error), 0);
	assert_string_equal(name_at(&table, 0x100, 1), "new");
}

static void a_cut_dump_keeps_its_whole_records(void **state)
{
	CLEANUP(buffer_free) struct buffer dump = {0};

	(void)state;
	build_dump(&dump, 0);
	for (size_t size = 0; size < dump.size; size++) {
		CLEANUP(jit_table_free) struct jit_table table = {0};

		assert_int_equal(jitdump_parse(&table, cursor_over(dump.data, size), &error), 0);
		assert_string_not_equal(name_at(&table, 0x100, 0), "new");
		if (size == dump.size - 1)
			assert_string_equal(name_at(&table, 0x200, 0), "old");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(later_lines_win_where_they_overlap),
		cmocka_unit_test(a_map_may_be_saved_in_any_way),
		cmocka_unit_test(a_dump_is_a_timeline),
		cmocka_unit_test(cycle_counts_are_not_taken_for_times),
		cmocka_unit_test(a_cut_dump_keeps_its_whole_records),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
