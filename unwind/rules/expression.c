#include "unwind/rules/expression.h"

#include <dwarf.h>

/* A malformed expression fails the `code` cursor. */
struct evaluator {
	struct frame_state *state;
	const uint8_t *start;
	struct cursor code;
	size_t depth;
	uint64_t stack[EXPRESSION_STACK_LIMIT];
};

static void push(struct evaluator *evaluator, uint64_t value)
{
	if (evaluator->depth == EXPRESSION_STACK_LIMIT)
		cursor_fail(&evaluator->code);
	else /* With its sign, a 32-bit word compares and divides rightly. */
		evaluator->stack[evaluator->depth++] = evaluator->state->machine->word_size == 4
							       ? (uint64_t)(int32_t)value
							       : value;
}

static uint64_t peek(struct evaluator *evaluator, size_t below_top)
{
	if (below_top < evaluator->depth)
		return evaluator->stack[evaluator->depth - 1 - below_top];
	cursor_fail(&evaluator->code);
	return 0;
}

static uint64_t pop(struct evaluator *evaluator)
{
	uint64_t value = peek(evaluator, 0);

	evaluator->depth -= evaluator->depth > 0;
	return value;
}

static uint64_t as_word(const struct evaluator *evaluator, uint64_t value)
{
	return value & machine_word_mask(evaluator->state->machine);
}

static uint64_t divide(struct evaluator *evaluator, uint8_t opcode, uint64_t a, uint64_t b)
{
	if (b == 0) {
		cursor_fail(&evaluator->code);
		return 0;
	}
	if (opcode == DW_OP_mod)
		return as_word(evaluator, a) % as_word(evaluator, b);
	return (int64_t)b == -1 ? 0 - a : (uint64_t)((int64_t)a / (int64_t)b);
}

static uint64_t binary(struct evaluator *evaluator, uint8_t opcode)
{
	uint64_t b = pop(evaluator), a = pop(evaluator);

	switch (opcode) {
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_div:
	case DW_OP_mod:
		return divide(evaluator, opcode, a, b);
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? as_word(evaluator, a) >> b : 0;
	case DW_OP_shra:
		return (uint64_t)((int64_t)a >> MIN(b, 63));
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_lt:
		return (int64_t)a < (int64_t)b;
	case DW_OP_le:
		return (int64_t)a <= (int64_t)b;
	case DW_OP_gt:
		return (int64_t)a > (int64_t)b;
	case DW_OP_ge:
		return (int64_t)a >= (int64_t)b;
	default:
		cursor_fail(&evaluator->code);
		return 0;
	}
}

/* DW_OP_const1u to DW_OP_const8s come in pairs of doubling size, the signed one second. */
static uint64_t take_constant(struct cursor *code, unsigned index)
{
	size_t size = BIT(index / 2), unused = 64 - 8 * size;
	uint64_t value = cursor_uint(code, size);

	return index % 2 ? (uint64_t)((int64_t)(value << unused) >> unused) : value;
}

/* For the operations that push one result and can't fail for want of a register or memory. */
static uint64_t compute(struct evaluator *evaluator, uint8_t opcode)
{
	uint64_t top;

	switch (opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return opcode - DW_OP_lit0;
	case DW_OP_const1u ... DW_OP_const8s:
		return take_constant(&evaluator->code, opcode - DW_OP_const1u);
	case DW_OP_constu:
	case DW_OP_consts:
		return cursor_leb(&evaluator->code, opcode == DW_OP_consts);
	case DW_OP_addr:
		return cursor_uint(&evaluator->code, evaluator->state->machine->word_size) +
		       evaluator->state->load_bias;
	case DW_OP_dup:
		return peek(evaluator, 0);
	case DW_OP_over:
		return peek(evaluator, 1);
	case DW_OP_pick:
		return peek(evaluator, cursor_u8(&evaluator->code));
	case DW_OP_abs:
		top = pop(evaluator);
		return (int64_t)top < 0 ? 0 - top : top;
	case DW_OP_neg:
		return 0 - pop(evaluator);
	case DW_OP_not:
		return ~pop(evaluator);
	case DW_OP_plus_uconst:
		top = pop(evaluator);
		return top + cursor_uleb(&evaluator->code);
	default:
		return binary(evaluator, opcode);
	}
}

/* Moves the top entry down below the next count - 1. */
static void sink_top(struct evaluator *evaluator, size_t count)
{
	if (evaluator->depth < count) {
		cursor_fail(&evaluator->code);
		return;
	}

	uint64_t *bottom = evaluator->stack + evaluator->depth - count, top = bottom[count - 1];

	memmove(bottom + 1, bottom, (count - 1) * sizeof(top));
	*bottom = top;
}

static void branch(struct evaluator *evaluator, bool taken)
{
	struct cursor *code = &evaluator->code;
	int16_t distance = (int16_t)cursor_u16(code);

	if (!taken || code->failed)
		return;
	if (distance < evaluator->start - code->at || distance > code->end - code->at)
		cursor_fail(code);
	else
		code->at += distance;
}

static bool push_register(struct evaluator *evaluator, uint64_t number, bool has_offset)
{
	uint64_t offset = has_offset ? (uint64_t)cursor_sleb(&evaluator->code) : 0, value;

	if (!frame_state_register(evaluator->state,
				  machine_register(evaluator->state->machine, number), &value))
		return false;
	push(evaluator, value + offset);
	return true;
}

static bool dereference(struct evaluator *evaluator, size_t size)
{
	uint64_t address = as_word(evaluator, pop(evaluator)), value;

	if (size < 1 || size > 8 || evaluator->code.failed)
		return frame_state_fail(evaluator->state, UNSPOOL_STOP_BAD_RULE);
	if (!frame_state_read(evaluator->state, address, size, &value))
		return false;
	push(evaluator, value);
	return true;
}

static bool step(struct evaluator *evaluator)
{
	uint8_t opcode = cursor_u8(&evaluator->code);

	switch (opcode) {
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(evaluator, opcode - DW_OP_breg0, true);
	case DW_OP_reg0 ... DW_OP_reg31:
		return push_register(evaluator, opcode - DW_OP_reg0, false);
	case DW_OP_bregx:
	case DW_OP_regx:
		return push_register(evaluator, cursor_uleb(&evaluator->code),
				     opcode == DW_OP_bregx);
	case DW_OP_deref:
		return dereference(evaluator, evaluator->state->machine->word_size);
	case DW_OP_deref_size:
		return dereference(evaluator, cursor_u8(&evaluator->code));
	case DW_OP_drop:
		pop(evaluator);
		return true;
	case DW_OP_swap:
	case DW_OP_rot:
		sink_top(evaluator, opcode == DW_OP_swap ? 2 : 3);
		return true;
	case DW_OP_skip:
	case DW_OP_bra:
		branch(evaluator, opcode == DW_OP_skip || pop(evaluator));
		return true;
	case DW_OP_nop:
		return true;
	default:
		push(evaluator, compute(evaluator, opcode));
		return true;
	}
}

bool expression_evaluate(struct frame_state *state, struct cursor code, const uint64_t *cfa,
			 uint64_t *result)
{
	struct evaluator evaluator = {.state = state, .start = code.at, .code = code};

	if (cfa)
		push(&evaluator, *cfa);
	for (int steps = 0; cursor_left(&evaluator.code); steps++) {
		if (steps == EXPRESSION_STEP_LIMIT)
			return frame_state_fail(state, UNSPOOL_STOP_BAD_RULE);
		if (!step(&evaluator))
			return false;
	}
	*result = as_word(&evaluator, pop(&evaluator));
	return !evaluator.code.failed || frame_state_fail(state, UNSPOOL_STOP_BAD_RULE);
}
