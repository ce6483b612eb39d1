/* DWARF expressions, against results worked out from the DWARF 5 standard, section 2.5. */
#include "unwind/rules/frame_state.h"

#include <dwarf.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define CODE(...) \
	cursor_over((const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))
#define CFA 0x9000

static const uint64_t words[] = {0x1122334455667788, 7};
static const struct unspool_span span = {0x5000, sizeof(words), words};

/* Register 3 points at the words, and no other is known. */
static bool run(struct cursor code, uint64_t *result, enum unspool_stop *reason)
{
	struct frame_state state = {.machine = &machine_x86_64,
				    .memory = {.spans = &span, .count = 1, .word_size = 8},
				    .registers = {.value[3] = 0x5000, .known = BIT(3)},
				    .load_bias = 0x100};
	bool good = expression_evaluate(&state, code, &(uint64_t){CFA}, result);

	*reason = state.failure;
	return good;
}

static int64_t value_of(struct cursor code)
{
	enum unspool_stop reason;
	uint64_t result = 0;

	assert_true(run(code, &result, &reason));
	return (int64_t)result;
}

static enum unspool_stop failure_of(struct cursor code)
{
	enum unspool_stop reason;
	uint64_t result;

	assert_false(run(code, &result, &reason));
	return reason;
}

static void constants(void **state)
{
	(void)state;
	assert_int_equal(value_of(CODE(DW_OP_nop)), CFA);
	assert_int_equal(value_of(CODE(DW_OP_lit31)), 31);
	assert_int_equal(value_of(CODE(DW_OP_const1u, 0xff)), 255);
	assert_int_equal(value_of(CODE(DW_OP_const1s, 0xff)), -1);
	assert_int_equal(value_of(CODE(DW_OP_const2s, 0, 0x80)), -32768);
	assert_int_equal(value_of(CODE(DW_OP_const4u, 0, 0, 0, 0x80)), 0x80000000);
	assert_int_equal(value_of(CODE(DW_OP_const8s, 1, 0, 0, 0, 0, 0, 0, 1)), 0x0100000000000001);
	assert_int_equal(value_of(CODE(DW_OP_constu, 0xb9, 0x64)), 12857);
	assert_int_equal(value_of(CODE(DW_OP_consts, 0xff, 0x7e)), -129);
	assert_int_equal(value_of(CODE(DW_OP_addr, 1, 0, 0, 0, 0, 0, 0, 0)), 0x101);
}

static void arithmetic(void **state)
{
	static const struct {
		uint8_t opcode;
		int64_t result; /* of -12 and 5 */
	} cases[] = {
		{DW_OP_plus, -7},  {DW_OP_minus, -17},
		{DW_OP_mul, -60},  {DW_OP_div, -2},
		{DW_OP_mod, 4},	   {DW_OP_and, 4},
		{DW_OP_or, -11},   {DW_OP_xor, -15},
		{DW_OP_shl, -384}, {DW_OP_shr, 0x07ffffffffffffff},
		{DW_OP_shra, -1},  {DW_OP_lt, 1},
		{DW_OP_le, 1},	   {DW_OP_gt, 0},
		{DW_OP_ge, 0},	   {DW_OP_eq, 0},
		{DW_OP_ne, 1},
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(value_of(CODE(DW_OP_const1s, 0xf4, DW_OP_lit5, cases[i].opcode)),
				 cases[i].result);
	assert_int_equal(value_of(CODE(DW_OP_lit5, DW_OP_neg)), -5);
	assert_int_equal(value_of(CODE(DW_OP_lit5, DW_OP_not, DW_OP_abs)), 6);
	assert_int_equal(value_of(CODE(DW_OP_plus_uconst, 8)), CFA + 8);
}

static void stack_and_branches(void **state)
{
	(void)state;
	assert_int_equal(value_of(CODE(DW_OP_lit1, DW_OP_lit2, DW_OP_swap, DW_OP_minus)), 1);
	assert_int_equal(value_of(CODE(DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot)), 2);
	assert_int_equal(value_of(CODE(DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot, DW_OP_drop,
				       DW_OP_drop)),
			 3);
	assert_int_equal(value_of(CODE(DW_OP_lit1, DW_OP_lit2, DW_OP_over)), 1);
	assert_int_equal(value_of(CODE(DW_OP_lit1, DW_OP_dup, DW_OP_pick, 2)), CFA);
	assert_int_equal(value_of(CODE(DW_OP_skip, 1, 0, DW_OP_lit1)), CFA);
	assert_int_equal(value_of(CODE(DW_OP_lit0, DW_OP_bra, 1, 0, DW_OP_lit1)), 1);
	/* Counts 3 down to 0, and leaves the CFA under it. */
	assert_int_equal(value_of(CODE(DW_OP_lit3, DW_OP_lit1, DW_OP_minus, DW_OP_dup, DW_OP_bra,
				       0xfa, 0xff, DW_OP_plus)),
			 CFA);
}

static void registers_and_memory(void **state)
{
	(void)state;
	assert_int_equal(value_of(CODE(DW_OP_breg3, 8, DW_OP_deref)), 7);
	assert_int_equal(value_of(CODE(DW_OP_bregx, 3, 1, DW_OP_deref_size, 2)), 0x6677);
	assert_int_equal(value_of(CODE(DW_OP_reg3)), 0x5000);
	assert_int_equal(failure_of(CODE(DW_OP_breg3, 9, DW_OP_deref)),
			 UNSPOOL_STOP_MEMORY_MISSING);
	assert_int_equal(failure_of(CODE(DW_OP_breg4, 0)), UNSPOOL_STOP_BAD_RULE);
}

static void malformed(void **state)
{
	const struct cursor cases[] = {
		CODE(DW_OP_drop),	   CODE(DW_OP_plus),
		CODE(DW_OP_rot),	   CODE(DW_OP_lit0, DW_OP_div),
		CODE(DW_OP_const4u, 1),	   CODE(DW_OP_skip, 0xfd, 0xff),
		CODE(DW_OP_skip, 1, 0),	   CODE(DW_OP_dup, DW_OP_skip, 0xfc, 0xff),
		CODE(DW_OP_deref_size, 9), CODE(DW_OP_lit1, DW_OP_fbreg, 0),
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(failure_of(cases[i]), UNSPOOL_STOP_BAD_RULE);
}

static void steps_are_limited(void **state)
{
	uint8_t code[EXPRESSION_STEP_LIMIT + 1];

	(void)state;
	memset(code, DW_OP_nop, sizeof(code));
	assert_int_equal(value_of(cursor_over(code, EXPRESSION_STEP_LIMIT)), CFA);
	assert_int_equal(failure_of(cursor_over(code, sizeof(code))), UNSPOOL_STOP_BAD_RULE);
}

static void words_of_32_bits_wrap_and_have_a_sign(void **state)
{
	const struct {
		struct cursor code;
		uint64_t result;
	} cases[] = {
		{CODE(DW_OP_lit0, DW_OP_lit1, DW_OP_minus), 0xffffffff},
		{CODE(DW_OP_const4u, 0, 0, 0, 0x80, DW_OP_lit0, DW_OP_lt), 1},
		{CODE(DW_OP_const1s, 0xf4, DW_OP_lit5, DW_OP_div), 0xfffffffe},
		{CODE(DW_OP_const1s, 0xf4, DW_OP_lit4, DW_OP_shr), 0x0fffffff},
		{CODE(DW_OP_lit1, DW_OP_lit1, DW_OP_eq, DW_OP_neg), 0xffffffff},
	};
	struct frame_state frame = {.machine = &machine_i386};
	uint64_t result;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(expression_evaluate(&frame, cases[i].code, NULL, &result));
		assert_int_equal(result, cases[i].result);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(constants),
		cmocka_unit_test(arithmetic),
		cmocka_unit_test(stack_and_branches),
		cmocka_unit_test(registers_and_memory),
		cmocka_unit_test(malformed),
		cmocka_unit_test(steps_are_limited),
		cmocka_unit_test(words_of_32_bits_wrap_and_have_a_sign),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
