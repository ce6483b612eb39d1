#include "unwind/runtimes/go/table.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEXT 0x401000

struct sample {
	uint8_t bytes[256];
	size_t size;
};

static void put(struct sample *sample, uint64_t value, size_t size)
{
	memcpy(sample->bytes + sample->size, &value, size);
	sample->size += size;
}

/* One function of 32 bytes at line 7 of a.go, whose frame grows to 24 bytes after the first 4. */
static struct sample make_table(uint32_t magic)
{
	static const uint8_t parts[32] = "main.f\0\0"
					 "\0\0\0\0a.go\0\0\0\0"
					 "\0\2\4\60\34\0\2\40\0\20\40";
	const uint64_t offsets[] = {72, 80, 84, 92, 104}, fields[] = {0, 0, 0, 1, 6, 9, 0, 0};
	size_t width = magic == 0xfffffffa ? 8 : 4;
	uint64_t start = width == 8 ? TEXT : 0;
	struct sample sample = {0};

	put(&sample, magic | 0x0801ULL << 48, 8);
	put(&sample, 1, 8);
	put(&sample, 1, 8);
	if (width == 4)
		put(&sample, TEXT, 8);
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++)
		put(&sample, offsets[i], 8);
	memcpy(sample.bytes + offsets[0], parts, sizeof(parts));
	sample.size = offsets[4];
	put(&sample, start, width);
	put(&sample, 3 * width, width);
	put(&sample, start + 32, width);
	put(&sample, start, width);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		put(&sample, fields[i], 4);
	put(&sample, 0, magic == 0xfffffff1 ? 8 : 4);
	return sample;
}

static void check_format(uint32_t magic)
{
	struct sample sample = make_table(magic);
	AUTO_FREE struct source_frames frames = {0};
	struct go_function function;
	struct go_table table;
	struct go_run run;

	assert_true(go_table_open(&table, cursor_over(sample.bytes, sample.size)));
	assert_false(go_table_find(&table, TEXT - 1, &function));
	assert_false(go_table_find(&table, TEXT + 32, &function));
	assert_true(go_table_find(&table, TEXT + 31, &function));
	assert_true(go_table_run(&table, &function, function.frame_sizes, TEXT + 3, &run));
	assert_int_equal(run.value, 0);
	assert_true(go_table_run(&table, &function, function.frame_sizes, TEXT + 4, &run));
	assert_int_equal(run.value, 24);
	assert_true(go_table_source(&table, &function, TEXT, &frames));
	assert_int_equal(frames.list.count, 1);
	vector_for_each (frame, &frames.list) {
		assert_string_equal(frame->function, "main.f");
		assert_string_equal(frame->file, "a.go");
		assert_int_equal(frame->line, 7);
	}
	for (size_t size = 0; size < sample.size; size++)
		assert_false(go_table_open(&table, cursor_over(sample.bytes, size)) &&
			     go_table_find(&table, TEXT, &function));
}

static void each_format_is_read_whole_or_not_at_all(void **state)
{
	(void)state;
	check_format(0xfffffffa);
	check_format(0xfffffff0);
	check_format(0xfffffff1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_format_is_read_whole_or_not_at_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
