#include "formats/recording/maps.h"

#include <sys/sysmacros.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void a_kernel_line_gives_every_field(void **state)
{
	(void)state;
	char text[] = "7f00a000-7f00c000 r-xp 00026000 fe:01 1234    /opt/my app/a.so (deleted)\n";
	struct maps_line line;

	assert_true(maps_parse_line(text, &line));
	assert_int_equal(line.map.start, 0x7f00a000);
	assert_int_equal(line.map.end, 0x7f00c000);
	assert_int_equal(line.map.offset, 0x26000);
	assert_int_equal(line.device, makedev(0xfe, 1));
	assert_int_equal(line.inode, 1234);
	assert_string_equal(line.map.path, "/opt/my app/a.so");
	assert_true(line.map.executable && line.deleted);
}

static void typed_lines_mean_the_same(void **state)
{
	(void)state;
	char texts[][48] = {"a000-b000 r-xp 0 00:00 0 abc.so\r\n", "  A000-B000\tR-XP\t0\tabc.so ",
			    "0xa000 - 0xb000 --x 0x0 abc.so"};
	struct maps_line line;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		assert_true(maps_parse_line(texts[i], &line));
		assert_true(line.map.start == 0xa000 && line.map.end == 0xb000);
		assert_true(line.map.executable);
		assert_string_equal(line.map.path, "abc.so");
	}
}

static void other_lines_are_refused(void **state)
{
	(void)state;
	char texts[][48] = {"",
			    "Maps of 12",
			    "1-2",
			    "1-2 r-xp",
			    "2-1 r-xp 0",
			    "1-1 r-xp 0",
			    "1-2 read 0",
			    "1--2 r-xp 0",
			    "1-2 r-xp 0z",
			    "1-10000000000000000 r-xp 0"};
	struct maps_line line;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (maps_parse_line(texts[i], &line))
			fail_msg("accepted \"%s\"", texts[i]);
}

static void the_vdso_is_not_anonymous(void **state)
{
	(void)state;
	assert_true(maps_is_anonymous(""));
	assert_true(maps_is_anonymous("//anon"));
	assert_true(maps_is_anonymous("[anon:jit]"));
	assert_false(maps_is_anonymous("[vdso]"));
	assert_false(maps_is_anonymous("/usr/bin/anon"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_kernel_line_gives_every_field),
		cmocka_unit_test(typed_lines_mean_the_same),
		cmocka_unit_test(other_lines_are_refused),
		cmocka_unit_test(the_vdso_is_not_anonymous),
	};

	return cmocka_run_group_tests_name("maps", tests, NULL, NULL);
}
