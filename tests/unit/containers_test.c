#include "formats/base/arena.h"
#include "formats/base/buffer.h"
#include "formats/base/vector.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void a_table_agrees_with_an_array(void **state)
{
	(void)state;
	CLEANUP(table_free) struct table table = {0};
	uint64_t model[300] = {0}, random = 1;
	size_t count = 0;

	for (uint64_t step = 1; step < 20000; step++) {
		random = hash_mix(random, step);

		uint64_t key = random % ARRAY_SIZE(model);

		assert_int_equal(table_get_number(&table, key), model[key]);
		count -= model[key] != 0;
		model[key] = random >> 63 ? step : 0;
		count += model[key] != 0;
		if (model[key])
			assert_true(table_put_number(&table, key, step));
		else
			table_remove(&table, key);
		assert_int_equal(table.count, count);
	}
	table_for_each (slot, &table)
		count -= slot->number == model[slot->key];
	assert_int_equal(count, 0);
}

static void a_sorted_vector_can_be_searched(void **state)
{
	(void)state;
	AUTO_FREE VECTOR(uint64_t) tens = {0};

	for (uint64_t i = 100; i > 0; i--)
		assert_true(vector_push(&tens, 10 * i));
	vector_sort(&tens, compare_leading_u64);
	for (uint64_t key = 0; key < 1010; key++)
		assert_int_equal(count_at_most(tens.items, tens.count, 8, key), key / 10);
}

static void arena_blocks_are_aligned_and_stay_put(void **state)
{
	(void)state;
	CLEANUP(arena_free) struct arena arena = {0};
	const char *first = arena_text(&arena, "first and more", 5);

	for (size_t size = 1; size < MIB; size = size * 3 + 2) {
		void *block = arena_alloc(&arena, size);

		assert_int_equal((uintptr_t)block % 8, 0);
		memset(block, 0xff, size);
	}
	assert_string_equal(first, "first");
	assert_null(arena_alloc(&arena, SIZE_MAX));
}

static void equal_strings_are_one_pointer(void **state)
{
	(void)state;
	CLEANUP(strings_free) struct strings strings = {0};
	char text[] = "one";
	const char *one = strings_intern(&strings, text);

	text[0] = 'O';
	assert_ptr_not_equal(strings_intern(&strings, text), one);
	assert_ptr_equal(strings_intern(&strings, "one"), one);
}

static void a_buffer_formats_numbers(void **state)
{
	(void)state;
	CLEANUP(buffer_free) struct buffer out = {0};

	buffer_add_decimal(&out, UINT64_MAX);
	buffer_printf(&out, " %s ", "and");
	buffer_add_hex(&out, 0);
	buffer_add_hex(&out, 0xabc);
	assert_string_equal(buffer_text(&out), "18446744073709551615 and 0abc");
}

static void a_failed_buffer_stays_failed(void **state)
{
	(void)state;
	CLEANUP(buffer_free) struct buffer out = {0};

	assert_null(buffer_reserve(&out, SIZE_MAX));
	buffer_add_text(&out, "more");
	assert_null(buffer_text(&out));
}

/* An index can be a count that another thread is raising. */
static void a_vector_covers_the_index_that_it_first_saw(void **state)
{
	AUTO_FREE VECTOR(int) numbers = {0};
	size_t index = 0;

	(void)state;
	assert_true(vector_push(&numbers, 7));
	assert_true(vector_cover(&numbers, index += 100));
	assert_int_equal(numbers.count, 101);
	assert_true(numbers.items && numbers.items[0] == 7 && numbers.items[100] == 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_table_agrees_with_an_array),
		cmocka_unit_test(a_sorted_vector_can_be_searched),
		cmocka_unit_test(a_vector_covers_the_index_that_it_first_saw),
		cmocka_unit_test(arena_blocks_are_aligned_and_stay_put),
		cmocka_unit_test(equal_strings_are_one_pointer),
		cmocka_unit_test(a_buffer_formats_numbers),
		cmocka_unit_test(a_failed_buffer_stays_failed),
	};

	return cmocka_run_group_tests_name("containers", tests, NULL, NULL);
}
