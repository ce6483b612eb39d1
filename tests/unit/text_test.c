#include "formats/base/text.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static const struct {
	const char *raw, *plain, *json;
} cases[] = {
	{"", "", "\"\""},
	{"map<int> é 😀", "map<int> é 😀", "\"map<int> é 😀\""},
	{"a;b", "a\\x3bb", "\"a;b\""},
	{"\"\\", "\"\\", "\"\\\"\\\\\""},
	{"\n\033[m\177", "\\x0a\\x1b[m\\x7f", "\"\\u000a\\u001b[m\\u007f\""},
	{"</script><!--", "</script><!--", "\"\\u003c/script>\\u003c!--\""},
	{"\xc2\x9b", "\\xc2\\x9b", "\"\\u009b\""},
	{"\xe2\x80\xa8", "\\xe2\\x80\\xa8", "\"\\u2028\""},
	/* Not UTF-8: a stray byte, a cut character, an overlong one and a surrogate. */
	{"\xff", "\\xff", "\"\\\\xff\""},
	{"\xe2\x82", "\\xe2\\x82", "\"\\\\xe2\\\\x82\""},
	{"\xc0\xaf", "\\xc0\\xaf", "\"\\\\xc0\\\\xaf\""},
	{"\xed\xa0\x80", "\\xed\\xa0\\x80", "\"\\\\xed\\\\xa0\\\\x80\""},
};

static void plain_text_is_one_inert_line(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(buffer_free) struct buffer out = {0};

		text_add_plain(&out, cases[i].raw, ";");
		assert_string_equal(buffer_text(&out), cases[i].plain);
	}
}

static void json_is_valid_and_safe_in_a_script(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(buffer_free) struct buffer out = {0};

		text_add_json(&out, cases[i].raw);
		assert_string_equal(buffer_text(&out), cases[i].json);
	}
}

/* Long runs are checked a word at a time. */
static void each_byte_is_judged_at_each_place(void **state)
{
	(void)state;
	for (int byte = 1; byte <= UINT8_MAX; byte++) {
		for (size_t place = 0; place < 20; place++) {
			CLEANUP(buffer_free) struct buffer out = {0};
			char raw[] = " ~ ~ ~ ~ ~ ~ ~ ~ ~ ~";

			raw[place] = (char)byte;
			text_add_plain(&out, raw, "");
			assert_int_equal(out.size, byte >= ' ' && byte <= '~' ? 20 : 23);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(plain_text_is_one_inert_line),
		cmocka_unit_test(each_byte_is_judged_at_each_place),
		cmocka_unit_test(json_is_valid_and_safe_in_a_script),
	};

	return cmocka_run_group_tests_name("text", tests, NULL, NULL);
}
