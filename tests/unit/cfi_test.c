/* Call frame instructions, run on a stack whose every word is its own index plus 100. */
#include "formats/elf/cfi.h"
#include "unwind/rules/frame_state.h"

#include <dwarf.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define CODE(...) \
	cursor_over((const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

enum {
	RBX = 3,
	RBP = 6,
	RSP,
	R12 = 12,
	RIP = 16
};
enum {
	START = 0x1000,
	SP = 0x7000,
	WORD = 100,
	GONE = -1
};

struct outcome {
	enum unspool_stop stop; /* UNSPOOL_STOP_COUNT if there is a caller */
	int64_t value[REGISTER_COUNT];
};

/* Before the step, SP and RBP point at words 0 and 4, and any other register holds its number. */
static struct outcome step(struct cursor instructions, uint64_t offset)
{
	CLEANUP(arena_free) struct arena arena = {0};
	uint64_t words[16];
	struct unspool_span span = {SP, sizeof(words), words};
	struct frame_state state = {.machine = &machine_x86_64,
				    .address_mask = UINT64_MAX,
				    .memory = {.spans = &span, .count = 1, .word_size = 8},
				    .registers.known = BIT(RIP + 1) - 1};
	struct fde fde = {
		.start = START,
		.initial_instructions = CODE(DW_CFA_def_cfa, RSP, 8, DW_CFA_offset | RIP, 1),
		.instructions = instructions,
		.code_alignment = 1,
		.data_alignment = -8,
		.return_column = RIP,
		.pointer_encoding = DW_EH_PE_udata2,
	};
	struct outcome outcome = {.stop = UNSPOOL_STOP_COUNT};
	struct row row;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		words[i] = WORD + i;
		state.registers.value[i] = i == RSP ? SP : i == RBP ? SP + 32 : i;
	}
	if (!cfi_row_at(&(struct frame_table){.section = instructions, .word_size = 8}, &fde,
			START + offset, &row))
		return (struct outcome){.stop = UNSPOOL_STOP_BAD_RULE};

	const struct rule *rule = rule_from_row(&arena, &row, UNSPOOL_METHOD_CFI);

	if (rule->ends || !rule_apply(rule, &state))
		return (struct outcome){.stop = rule->ends ? rule->stop : state.failure};
	for (size_t i = 0; i <= RIP; i++)
		if (!frame_state_register(&state, i, (uint64_t *)&outcome.value[i]))
			outcome.value[i] = GONE;
	return outcome;
}

static void advances(void **state)
{
	const struct cursor cases[] = {
		CODE(DW_CFA_advance_loc | 5, DW_CFA_def_cfa_offset, 16),
		CODE(DW_CFA_advance_loc1, 5, DW_CFA_def_cfa_offset, 16),
		CODE(DW_CFA_advance_loc2, 5, 0, DW_CFA_def_cfa_offset_sf, 0x7e),
		CODE(DW_CFA_advance_loc4, 5, 0, 0, 0, DW_CFA_def_cfa, RSP, 16),
		CODE(DW_CFA_set_loc, 5, 0x10, DW_CFA_GNU_args_size, 8, DW_CFA_def_cfa_sf, RSP,
		     0x7e),
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(step(cases[i], 4).value[RIP], WORD);
		assert_int_equal(step(cases[i], 5).value[RIP], WORD + 1);
		assert_int_equal(step(cases[i], 5).value[RSP], SP + 16);
	}
}

#define FRAME DW_CFA_def_cfa_offset, 32

static void register_rules(void **state)
{
	const struct {
		struct cursor code;
		int64_t rbx;
	} cases[] = {
		{CODE(FRAME, DW_CFA_offset | RBX, 3), WORD + 1},
		{CODE(FRAME, DW_CFA_offset_extended, RBX, 3), WORD + 1},
		{CODE(FRAME, DW_CFA_offset_extended_sf, RBX, 0x7f), WORD + 5},
		{CODE(FRAME, DW_CFA_GNU_negative_offset_extended, RBX, 1), WORD + 5},
		{CODE(FRAME, DW_CFA_val_offset, RBX, 1), SP + 24},
		{CODE(FRAME, DW_CFA_val_offset_sf, RBX, 0x7f), SP + 40},
		{CODE(DW_CFA_register, RBX, R12, DW_CFA_register, R12, RBX), R12},
		{CODE(DW_CFA_def_cfa_offset, 64, DW_CFA_expression, RBX, 2, DW_OP_breg6, 8),
		 WORD + 5},
		/* The frame pointer has left the frame, so what it saved has been restored. */
		{CODE(DW_CFA_expression, RBX, 2, DW_OP_breg6, 8), RBX},
		{CODE(DW_CFA_val_expression, RBX, 2, DW_OP_plus_uconst, 1), SP + 9},
		{CODE(DW_CFA_undefined, RBX), GONE},
		{CODE(DW_CFA_undefined, RBX, DW_CFA_same_value, RBX), RBX},
		{CODE(DW_CFA_undefined, RBX, DW_CFA_restore | RBX), RBX},
		{CODE(DW_CFA_undefined, RBX, DW_CFA_restore_extended, RBX), RBX},
		{CODE(DW_CFA_offset_extended, 72, 1), RBX},
		/* Popped, with no red zone in the dump. */
		{CODE(DW_CFA_offset | RBX, 2), RBX},
		/* Absent, which matters only to whoever needs it. */
		{CODE(DW_CFA_offset_extended_sf, RBX, 0x60), GONE},
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(step(cases[i].code, 0).stop, UNSPOOL_STOP_COUNT);
		assert_int_equal(step(cases[i].code, 0).value[RBX], cases[i].rbx);
	}
}

static void cfa_rules(void **state)
{
	(void)state;
	assert_int_equal(step(CODE(DW_CFA_def_cfa_register, RBP), 0).value[RIP], WORD + 4);
	assert_int_equal(step(CODE(DW_CFA_def_cfa_expression, 2, DW_OP_breg6, 24), 0).value[RIP],
			 WORD + 6);
	assert_int_equal(step(CODE(FRAME, DW_CFA_def_cfa_expression, 1, DW_OP_lit0,
				   DW_CFA_def_cfa_register, RSP),
			      0)
				 .value[RIP],
			 WORD + 3);
	assert_int_equal(step(CODE(FRAME, DW_CFA_remember_state, DW_CFA_def_cfa, RBP, 8,
				   DW_CFA_restore_state),
			      0)
				 .value[RIP],
			 WORD + 3);
	assert_int_equal(step(CODE(DW_CFA_register, RSP, RBP), 0).value[RSP], SP + 32);
}

static void endings(void **state)
{
	(void)state;
	assert_int_equal(step(CODE(DW_CFA_undefined, RIP), 0).stop, UNSPOOL_STOP_ROOT);
	assert_int_equal(step(CODE(DW_CFA_def_cfa_offset, 0x80, 2), 0).stop,
			 UNSPOOL_STOP_MEMORY_MISSING);
	assert_int_equal(step(CODE(DW_CFA_def_cfa_register, 99), 0).stop, UNSPOOL_STOP_BAD_RULE);
	assert_int_equal(step(CODE(DW_CFA_restore_state), 0).stop, UNSPOOL_STOP_BAD_RULE);
	assert_int_equal(step(CODE(DW_CFA_def_cfa, RSP), 0).stop, UNSPOOL_STOP_BAD_RULE);
	assert_int_equal(step(CODE(DW_CFA_high_user, 0), 0).stop, UNSPOOL_STOP_BAD_RULE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(advances),
		cmocka_unit_test(register_rules),
		cmocka_unit_test(cfa_rules),
		cmocka_unit_test(endings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
