/* Matching the functions of two builds. */
#include "tests/unit/frames.h"
#include "unwind/analysis/matching.h"
#include "unwind/analysis/tally.h"

#include <setjmp.h>
#include <stdarg.h>

/* cmocka has a macro of the same name. */
#undef fail
#include <cmocka.h>

struct place {
	const char *path;
	uint8_t build;
	const char *function;
	uint64_t address;
	bool jit;
};

static void add(struct profile *profile, const char *event, struct place place)
{
	const struct unspool_map map = {.path = place.path,
					.id = {.size = 1, .bytes = {place.build}}};
	const struct unspool_sample sample = {.event = event, .unit = UNSPOOL_UNIT_CPU_NS};
	const struct unspool_frame frame = {.key = profile->locations.count + 1,
					    .map = &map,
					    .function = place.function,
					    .address = place.address,
					    .has_address = place.address != 0,
					    .jit = place.jit};
	const struct unspool_stack stack = {.sample = &sample, .stop = UNSPOOL_STOP_STACK_CUT};
	struct unspool_error error;
	const int node = profile_find_node(profile, &frame, 1, &error);

	assert_true(node >= 0 && profile_add(profile, node, &stack, 1, 0, &error) >= 0);
}

static bool are_one_row(struct place old, struct place new)
{
	CLEANUP(profile_free) struct profile before = {0}, after = {0};
	CLEANUP(tally_free) struct tally first = {0}, second = {0};
	struct unspool_error error;

	add(&before, "cpu-clock", old);
	add(&after, "cpu", new);
	assert_int_equal(match_profiles(&before, &after, false, &error), 0);
	assert_int_equal(before.entries.count, 1);
	assert_int_equal(tally_init(&first, &before, TALLY_BY_FUNCTION, &error), 0);
	assert_int_equal(tally_init(&second, &after, TALLY_BY_FUNCTION, &error), 0);
	return first.rows.items[0].key == second.rows.items[0].key;
}

static void pairs(void **state)
{
	static const struct {
		struct place old, new;
		bool same;
	} cases[] = {
		{{"/a/app", 1, "f", 16, false}, {"/b/app-2", 2, "f", 32, false}, true},
		{{"/app", 1, "f.isra.0", 16, false}, {"/app", 2, "f.part.1.cold", 32, false}, true},
		{{"/app", 1, "f(int) [clone .cold]", 1, false},
		 {"/app", 2, "f(int)", 2, false},
		 true},
		{{"/app", 1, "f(int)", 1, false}, {"/app", 2, "f(long)", 1, false}, false},
		{{"/app", 1, "main.part.read", 1, false},
		 {"/app", 2, "main.part.write", 1, false},
		 false},
		{{"/a/x.so", 1, NULL, 16, false}, {"/b/y.so", 1, NULL, 16, false}, true},
		{{"/a/x.so", 1, NULL, 16, false}, {"/a/x.so", 1, NULL, 32, false}, false},
		{{"/libz.so.1.2", 1, NULL, 16, false}, {"/libz.so.1.3", 2, NULL, 32, false}, true},
		{{"/libz.so", 1, NULL, 16, false}, {"/liby.so", 2, NULL, 16, false}, false},
		{{"", 0, "JS:~f a.js:1", 0, true}, {"//anon", 0, "JS:*f a.js:1", 0, true}, true},
		{{"", 0, "A$$Lambda/0x00007f0011.run", 0, true},
		 {"", 0, "A$$Lambda/0x00007e0022.run", 0, true},
		 true},
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (are_one_row(cases[i].old, cases[i].new) != cases[i].same)
			fail_msg("case %zu", i);
}

static void one_name_in_two_modules_is_two_rows(void **state)
{
	CLEANUP(profile_free) struct profile profile = {0};
	CLEANUP(tally_free) struct tally tally = {0};
	struct unspool_error error;

	(void)state;
	add(&profile, "cpu", (struct place){"/a/x.so", 1, "init", 16, false});
	add(&profile, "cpu", (struct place){"/a/x.so", 1, "init", 20, false});
	add(&profile, "cpu", (struct place){"/b/x.so", 2, "init", 16, false});
	assert_int_equal(tally_init(&tally, &profile, TALLY_BY_FUNCTION, &error), 0);
	tally_count(&tally, 0);
	assert_int_equal(tally.rows.count, 2);
	assert_int_equal(tally.rows.items[0].amount.self, 2);
	assert_int_equal(tally.rows.items[1].amount.self, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pairs),
		cmocka_unit_test(one_name_in_two_modules_is_two_rows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
