#include "formats/base/id.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void padding_does_not_count(void **state)
{
	(void)state;
	struct unspool_id bare = id_from_bytes("\1\2", 2), padded = id_from_bytes("\1\2\0\0", 4);
	struct unspool_id longer = id_from_bytes("\1\2\0\3", 4);

	assert_true(id_equal(&bare, &padded));
	assert_int_equal(id_hash(&bare), id_hash(&padded));
	assert_false(id_equal(&bare, &longer));
}

static void a_hash_never_equals_a_build_id(void **state)
{
	(void)state;
	struct unspool_id hash = id_of_content("", 0), build = id_from_bytes(hash.bytes, hash.size);

	assert_string_equal(id_text(&hash).text, "99aa06d3014798d86001c324468d497f");
	assert_false(id_equal(&hash, &build));
}

static void a_long_id_is_known_by_its_start(void **state)
{
	(void)state;
	uint8_t bytes[256] = {0xab, [31] = 0x0c};
	struct unspool_id id = id_from_bytes(bytes, sizeof(bytes));

	assert_int_equal(id.size, 32);
	assert_memory_equal(id.bytes, bytes, 32);
	assert_int_equal(strlen(id_text(&id).text), 64);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(padding_does_not_count),
		cmocka_unit_test(a_hash_never_equals_a_build_id),
		cmocka_unit_test(a_long_id_is_known_by_its_start),
	};

	return cmocka_run_group_tests_name("id", tests, NULL, NULL);
}
