#include "formats/runtimes/python/python.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define FIRST_LINE 7

static void add_piece(struct buffer *object, const void *data, size_t size)
{
	buffer_add_uint(object, size, sizeof(uint32_t));
	buffer_add(object, data, size);
}

/* The line at an offset in a function of Python 3.12, or -1 if it gets no name. */
static int line_at(const char *table, uint32_t offset)
{
	const uint64_t first_line = FIRST_LINE, width = 1;
	CLEANUP(buffer_free) struct buffer object = {0};
	struct interpreted_place place = {0};

	add_piece(&object, &first_line, sizeof(first_line));
	for (int i = 0; i < 2; i++) {
		add_piece(&object, &width, sizeof(width));
		add_piece(&object, "f", 1);
	}
	add_piece(&object, table, strlen(table));
	python_decode(python_version(12), cursor_over(object.data, object.size),
		      offset + PYTHON_POSITION_BIAS, &place);

	int line = place.function.size ? (int)place.line : -1;

	buffer_free(&place.function);
	buffer_free(&place.file);
	return line;
}

/* One instruction two lines down, and one without a line. */
static const char two_instructions[] = "\xe8\x04\xf8";

static void an_instruction_without_a_line_keeps_its_name(void **state)
{
	(void)state;
	assert_int_equal(line_at(two_instructions, 0), FIRST_LINE + 2);
	assert_int_equal(line_at(two_instructions, 2), 0);
}

static void a_place_far_outside_the_code_gets_no_name(void **state)
{
	(void)state;
	assert_int_equal(line_at(two_instructions, 0x5eadbee0), -1);
}

static void a_stripped_or_short_table_costs_only_the_line(void **state)
{
	(void)state;
	assert_int_equal(line_at("", 100000), 0);
	assert_int_equal(line_at(two_instructions, 100), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_instruction_without_a_line_keeps_its_name),
		cmocka_unit_test(a_place_far_outside_the_code_gets_no_name),
		cmocka_unit_test(a_stripped_or_short_table_costs_only_the_line),
	};

	return cmocka_run_group_tests_name("python", tests, NULL, NULL);
}
