/* The operands of USDT notes, for every machine, whichever this is. */
#include "capture/arch/arch.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define NONE WIRE_NO_REGISTER

/* DWARF's numbers, from each machine's ABI. */
enum {
	R8 = 8,
	RBX = 3,
	RAX = 0,
	RDI = 5,
	RIP = 16,
	RSP = 7,
	ARM_SP = 31,
	ARM_PC = 32
};

struct example {
	const char *text;
	bool in_memory;
	uint8_t base, index, scale;
	int64_t offset;
};

static bool find(void *context, const char *name, int64_t *distance)
{
	(void)context;
	*distance = 1000;
	return !strcmp(name, "table");
}

static bool take(const struct host_arch *arch, const char *text, struct wire_argument *argument)
{
	struct operands parser = {.at = text, .find = find};

	*argument = (struct wire_argument){.base = NONE, .index = NONE};
	return arch->take_operand(&parser, argument) && !*parser.at;
}

static void check(const struct host_arch *arch, const struct example *examples, size_t count)
{
	for (const struct example *expected = examples; expected < examples + count; expected++) {
		struct wire_argument got;

		if (!take(arch, expected->text, &got) || got.in_memory != expected->in_memory ||
		    got.base != expected->base || got.index != expected->index ||
		    got.scale != expected->scale || got.offset != expected->offset)
			fail_msg("misread: %s", expected->text);
	}
}

static void x86_64_operands(void **state)
{
	(void)state;
	static const struct example examples[] = {
		{"%edi", false, RDI, NONE, 0, 0},
		{"%r8b", false, R8, NONE, 0, 0},
		{"$-7", false, NONE, NONE, 0, -7},
		{"-16(%rsp)", true, RSP, NONE, 0, -16},
		{"4(%rax,%rbx,8)", true, RAX, RBX, 3, 4},
		{"8+table(%rip)", true, RIP, NONE, 0, 1008},
		{"table(,%rax,4)", true, RIP, RAX, 2, 1000},
	};

	check(&host_x86_64, examples, ARRAY_SIZE(examples));
}

static void aarch64_operands(void **state)
{
	(void)state;
	static const struct example examples[] = {
		{"x19", false, 19, NONE, 0, 0},
		{"wzr", false, NONE, NONE, 0, 0},
		{"42", false, NONE, NONE, 0, 42},
		{"[sp, 24]", true, ARM_SP, NONE, 0, 24},
		{"[x1, x2, lsl 3]", true, 1, 2, 3, 0},
		{"[x0, #:lo12:table+4]", true, ARM_PC, NONE, 0, 1004},
	};

	check(&host_aarch64, examples, ARRAY_SIZE(examples));
}

static void what_cannot_be_read_is_refused(void **state)
{
	(void)state;
	struct wire_argument argument;

	assert_false(take(&host_x86_64, "%xmm0", &argument));
	assert_false(take(&host_x86_64, "8(%rip)", &argument));
	assert_false(take(&host_x86_64, "absent(%rip)", &argument));
	assert_false(take(&host_aarch64, "x31", &argument));
	assert_false(take(&host_aarch64, "[x0, 8", &argument));
}

static void other_operands(void **state)
{
	static const struct example i386_examples[] = {{"%ecx", false, 1, NONE, 0, 0},
						       {"-8(%ebp)", true, 5, NONE, 0, -8},
						       {"4(%esp,%edi,4)", true, 4, 7, 2, 4}};
	static const struct example arm_examples[] = {{"r3", false, 3, NONE, 0, 0},
						      {"#-5", false, NONE, NONE, 0, -5},
						      {"[fp, #-8]", true, 11, NONE, 0, -8},
						      {"[sp]", true, 13, NONE, 0, 0}};
	static const struct example riscv_examples[] = {{"a1", false, 11, NONE, 0, 0},
							{"zero", false, NONE, NONE, 0, 0},
							{"42", false, NONE, NONE, 0, 42},
							{"-24(s0)", true, 8, NONE, 0, -24}};

	(void)state;
	check(&host_i386, i386_examples, ARRAY_SIZE(i386_examples));
	check(&host_arm, arm_examples, ARRAY_SIZE(arm_examples));
	check(&host_riscv64, riscv_examples, ARRAY_SIZE(riscv_examples));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(x86_64_operands),
		cmocka_unit_test(other_operands),
		cmocka_unit_test(aarch64_operands),
		cmocka_unit_test(what_cannot_be_read_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
