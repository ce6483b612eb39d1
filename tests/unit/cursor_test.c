#include "formats/base/buffer.h"
#include "formats/base/cursor.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void integers_are_little_endian(void **state)
{
	(void)state;
	struct cursor cursor = cursor_over("\1\2\3\4\5\6\7\10\11\12\13\14\15\16\17", 15);

	assert_int_equal(cursor_u8(&cursor), 1);
	assert_int_equal(cursor_u16(&cursor), 0x0302);
	assert_int_equal(cursor_u32(&cursor), 0x07060504);
	assert_int_equal(cursor_u64(&cursor), 0x0f0e0d0c0b0a0908);
	assert_false(cursor.failed);
}

static void failure_sticks(void **state)
{
	(void)state;
	struct cursor cursor = cursor_over("abc", 3);

	assert_int_equal(cursor_u32(&cursor), 0);
	assert_int_equal(cursor_u8(&cursor), 0);
	assert_true(cursor_split(&cursor, 0).failed);
}

static void unfinished_fields_fail(void **state)
{
	(void)state;
	struct cursor text = cursor_over("abc", 3), number = cursor_over("\x80\x80", 2);
	struct cursor array = text;

	assert_string_equal(cursor_string(&text), "");
	cursor_uleb(&number);
	assert_null(cursor_take_array(&array, BIT(61), 8));
	assert_true(text.failed && number.failed && array.failed);
}

static void a_split_keeps_to_its_part(void **state)
{
	(void)state;
	struct cursor whole = cursor_over("abcd", 4), part = cursor_split(&whole, 1);

	cursor_u16(&part);
	assert_true(part.failed);
	assert_int_equal(cursor_u8(&whole), 'b');
}

static void leb128_has_the_standard_bytes(void **state)
{
	(void)state;
	CLEANUP(buffer_free) struct buffer out = {0};

	buffer_add_uleb(&out, 12857);
	buffer_add_sleb(&out, 127);
	buffer_add_sleb(&out, -129);
	assert_int_equal(out.size, 6);
	assert_memory_equal(out.data, "\xb9\x64\xff\x00\xff\x7e", 6);
}

static void leb128_survives_every_boundary(void **state)
{
	(void)state;
	for (unsigned i = 0; i < 4 * 64; i++) {
		CLEANUP(buffer_free) struct buffer out = {0};
		uint64_t value = (BIT(i / 4) - (i & 1)) ^ (i & 2 ? UINT64_MAX : 0);

		buffer_add_uleb(&out, value);
		buffer_add_sleb(&out, (int64_t)value);

		struct cursor cursor = cursor_over(out.data, out.size);

		assert_int_equal(cursor_uleb(&cursor), value);
		assert_int_equal(cursor_sleb(&cursor), value);
		assert_true(!cursor.failed && !cursor_left(&cursor));
	}
}

static void ranges_do_not_wrap(void **state)
{
	(void)state;
	assert_true(range_fits(8, 0, 8));
	assert_false(range_fits(8, 1, 8));
	assert_false(range_fits(2, UINT64_MAX, 8));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(integers_are_little_endian),
		cmocka_unit_test(failure_sticks),
		cmocka_unit_test(unfinished_fields_fail),
		cmocka_unit_test(a_split_keeps_to_its_part),
		cmocka_unit_test(leb128_has_the_standard_bytes),
		cmocka_unit_test(leb128_survives_every_boundary),
		cmocka_unit_test(ranges_do_not_wrap),
	};

	return cmocka_run_group_tests_name("cursor", tests, NULL, NULL);
}
