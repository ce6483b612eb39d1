/* The durations that the options of both programs take. */
#include "formats/base/date.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void every_spelling(void **state)
{
	static const struct {
		const char *text;
		uint64_t ns;
	} cases[] = {
		{"10", 10000000000},
		{"0.5", 500000000},
		{"7ns", 7},
		{"50us", 50000},
		{"50µs", 50000},
		{"200MS", 200000000},
		{" 1.5 s\r\n", 1500000000},
		{"5m", 300000000000},
		{"5 minutes", 300000000000},
		{"1e-3h", 3600000000},
		{"2 days", 172800000000000},
	};
	uint64_t ns;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_string_equal(duration_parse(cases[i].text, &ns) ?: "refused", "");
		assert_int_equal(ns, cases[i].ns);
	}
}

static void what_is_none(void **state)
{
	static const char *const texts[] = {"",	   "ms",      "-1",    "nan", "inf",
					    "1,5", "3 weeks", "1h30m", "1e11"};
	uint64_t ns;
	double value;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_null(duration_parse(texts[i], &ns));
	assert_null(quantity_parse("10", time_units + 1, &value));
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(every_spelling),
					   cmocka_unit_test(what_is_none)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
