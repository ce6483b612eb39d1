#include "capture/runtimes/go/go.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define CHECK_AT(machine, code) stack_check_at(&(machine), cursor_over(code, sizeof(code) - 1))

static void x86_64_with_the_goroutine_in_r14(void **state)
{
	(void)state;
	/* cmp 16(%r14), %rsp; jbe; push %rbp */
	struct stack_check check = CHECK_AT(machine_x86_64, "\x49\x3b\x66\x10\x76\x20\x55");

	assert_int_equal(check.size, 6);
	assert_true(check.trusts_caller);
}

static void x86_64_with_the_goroutine_in_tls(void **state)
{
	(void)state;
	/* mov %fs:-8, %rcx; cmp 16(%rcx), %rsp; jbe, far */
	struct stack_check check = CHECK_AT(machine_x86_64, "\x64\x48\x8b\x0c\x25\xf8\xff\xff\xff"
							    "\x48\x3b\x61\x10\x0f\x86\0\1\0\0");

	assert_int_equal(check.size, 19);
	assert_false(check.trusts_caller);
}

static void aarch64(void **state)
{
	(void)state;
	/* ldr x16, [x28, #16]; cmp sp, x16; b.ls */
	assert_int_equal(
		CHECK_AT(machine_aarch64, "\x90\x0b\x40\xf9\xff\x63\x30\xeb\x09\x01\x00\x54").size,
		12);
}

static void other_code_has_none(void **state)
{
	(void)state;
	/* cmp 8(%r14), %rsp; jbe */
	assert_int_equal(CHECK_AT(machine_x86_64, "\x49\x3b\x66\x08\x76\x20").size, 0);
	assert_int_equal(CHECK_AT(machine_x86_64, "\x49\x3b\x66\x10").size, 0);
	assert_int_equal(CHECK_AT(machine_aarch64, "\xfd\x7b\xbf\xa9").size, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(x86_64_with_the_goroutine_in_r14),
		cmocka_unit_test(x86_64_with_the_goroutine_in_tls),
		cmocka_unit_test(aarch64),
		cmocka_unit_test(other_code_has_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
