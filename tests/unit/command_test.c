#include "formats/recording/command.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Bars part the words. What each program takes for its script is from its manual. */
static const struct {
	const char *words, *names;
} cases[] = {
	{"", ""},
	{"./a|-pX|--password|X|bob:X@db|X", "./a"},
	{"app --password X|X", "app"},
	{"postgres: bob db", "postgres"},
	{"python3 -c X|X", "python3"},
	{"/usr/bin/python3.11|-u|app.py|X", "/usr/bin/python3.11 app.py"},
	{"python3|-uW|X|-XX|my app.py|X", "python3 'my app.py'"},
	{"python|-m|http.server|X", "python -m http.server"},
	{"python3|-c|X|X", "python3"},
	{"python3|-ucX|X", "python3"},
	{"python3|-|X", "python3"},
	{"python3|--check-hash-based-pycs|X|app.py", "python3"},
	{"python3-config|X", "python3-config"},
	{"node|--max-old-space-size=9|-r|X|--expose-gc|@a/b.js|X", "node"},
	{"node|--max-old-space-size=9|-r|X|--expose-gc|m/@a/b.js|X", "node m/@a/b.js"},
	{"node|--title|X|app.js", "node"},
	{"node|--eval=X|X", "node"},
	{"node|-p|X", "node"},
	{"ruby|-I|X|-W0|--yjit|app.rb|X", "ruby app.rb"},
	{"ruby|-We|X", "ruby"},
	{"perl|-Mstrict|-w|-i.bak|app.pl|X", "perl app.pl"},
	{"perl|-lne|X|X", "perl"},
	{"php|-d|X|-f|app.php|X", "php -f app.php"},
	{"php|-r|X", "php"},
	{"php|--|X", "php"},
	{"bash|-euo|X|--|run.sh|X", "bash run.sh"},
	{"sh|-ec|X|X", "sh"},
	{"sh|-s|X", "sh"},
	{"java|-Dkey=X|-Xmx1g|-jar|app.jar|X", "java -jar app.jar"},
	{"java|-cp|X|--add-opens=X|org.Main|X", "java org.Main"},
	{"java|--module=X|X", "java"},
	{"java|@X|X", "java"},
	{"lua5.4|-l|X|app.lua|X", "lua5.4 app.lua"},
	{"lua|-e|X|X", "lua"},
	{"env|-i|-u|X|KEY=X|python3|app.py|X", "env python3 app.py"},
	{"env|-S|X|X", "env"},
	{"sudo|-u|X|nice|-n|5|timeout|-k|1|10|./a|X", "sudo nice timeout ./a"},
	{"sudo|-p|X|./a", "sudo"},
	{"perf|record|-g|--call-graph|X|-F99|-o|X|--|./a|X", "perf record ./a"},
	{"perf_6.1|record|./a|--|X", "perf_6.1 record ./a"},
	{"perf|record|--new-option|X|./a", "perf record"},
	{"perf|record|-p|1", "perf record"},
};

static void only_names_are_kept(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(buffer_free)
		struct buffer words = {0}, whole = {0}, names = {0}, again = {0};
		AUTO_FREE char *copy = strdup(cases[i].words);

		for (char *rest = copy, *word; (word = strsep(&rest, "|"));) {
			buffer_add_string(&words, word);
			command_add_word(&whole, word);
		}
		command_add_names(&names, &words);
		assert_string_equal(buffer_text(&names), cases[i].names);
		command_add_names_of_text(&again, buffer_text(&whole));
		assert_string_equal(buffer_text(&again), cases[i].names);
		assert_true(command_has_arguments(buffer_text(&whole)));
		assert_false(command_has_arguments(cases[i].names));
	}
}

static void text_that_was_cut_or_has_stray_quotes_gives_no_argument(void **state)
{
	static const char *const texts[] = {"python3 ... X", "python3 X...", "python3 -W 'a' X X'",
					    "python3 -W 'a'X X'", "python3 -W 'X"};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		CLEANUP(buffer_free) struct buffer names = {0};

		command_add_names_of_text(&names, texts[i]);
		assert_string_equal(buffer_text(&names), "python3");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_names_are_kept),
		cmocka_unit_test(text_that_was_cut_or_has_stray_quotes_gives_no_argument),
	};

	return cmocka_run_group_tests_name("command", tests, NULL, NULL);
}
