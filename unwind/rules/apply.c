#include "unwind/rules/frame_state.h"

#include "unwind/rules/expression.h"

#include <dwarf.h>

static enum absence read_register(void *context, uint64_t number, uint64_t *bits)
{
	struct frame_state *state = context;

	return frame_state_register(state, machine_register(state->machine, number), bits)
		       ? PRESENT
		       : NOT_RECORDED;
}

static enum absence read_memory(void *state, uint64_t address, size_t size, uint64_t *bits)
{
	return frame_state_read(state, address, size, bits) ? PRESENT : NOT_RECORDED;
}

/* DW_OP_const1u to DW_OP_const8s come in pairs of doubling size, the signed one second. */
static uint64_t take_constant(struct cursor *code, unsigned index)
{
	size_t size = BIT(index / 2);
	uint64_t value = cursor_uint(code, size);

	return index % 2 ? (uint64_t)bits_signed(value, 8 * size) : value;
}

/* Decodes an operation. In CFI, one that names a register gives its value. */
static struct expression_step take_step(const struct frame_state *state, struct cursor *code)
{
	struct expression_step step = {.opcode = cursor_u8(code)};

	switch (step.opcode) {
	case DW_OP_addr:
		step.opcode = DW_OP_constu;
		step.number = cursor_uint(code, state->machine->word_size) + state->load_bias;
		break;
	case DW_OP_const1u ... DW_OP_const8s:
		step.number = take_constant(code, step.opcode - DW_OP_const1u);
		break;
	case DW_OP_pick:
	case DW_OP_deref_size:
		step.number = cursor_u8(code);
		break;
	case DW_OP_constu:
	case DW_OP_plus_uconst:
		step.number = cursor_uleb(code);
		break;
	case DW_OP_consts:
	case DW_OP_breg0 ... DW_OP_breg31:
		step.number = (uint64_t)cursor_sleb(code);
		break;
	case DW_OP_skip:
	case DW_OP_bra:
		step.number = (uint64_t)(int16_t)cursor_u16(code);
		break;
	case DW_OP_reg0 ... DW_OP_reg31:
		step.opcode += DW_OP_breg0 - DW_OP_reg0;
		break;
	case DW_OP_regx:
	case DW_OP_bregx:
		step.number = cursor_uleb(code);
		step.number2 = step.opcode == DW_OP_bregx ? (uint64_t)cursor_sleb(code) : 0;
		step.opcode = DW_OP_bregx;
		break;
	default:
		break;
	}
	return step;
}

static enum absence run_steps(struct evaluator *evaluator, struct cursor code)
{
	const uint8_t *start = code.at;

	for (int count = 0; cursor_left(&code); count++) {
		const struct expression_step step = take_step(evaluator->context, &code);
		const int64_t distance = (int64_t)step.number;
		bool jumps = false;

		if (code.failed || count == EXPRESSION_STEP_LIMIT)
			return UNSUPPORTED;
		NEED(evaluator_run(evaluator, &step, &jumps));
		if (jumps && (distance < start - code.at || distance > code.end - code.at))
			return UNSUPPORTED;
		code.at += jumps ? distance : 0;
	}
	return PRESENT;
}

bool expression_evaluate(struct frame_state *state, struct cursor code, const uint64_t *cfa,
			 uint64_t *result)
{
	struct operand stack[EXPRESSION_STACK_LIMIT], top = {0};
	struct evaluator evaluator = {state, read_register, read_memory, state->machine->word_size,
				      0,     stack};

	if (cfa)
		evaluator_push(&evaluator, evaluator_word(&evaluator, *cfa));

	enum absence absence = run_steps(&evaluator, code) ?: evaluator_pop(&evaluator, &top);

	*result = top.bits;
	/* A read that failed has left its own reason. */
	return !absence ||
	       (absence != NOT_RECORDED && frame_state_fail(state, UNSPOOL_STOP_BAD_RULE));
}

/* The offset or expression of a location: an address if it is of an AT kind, else a value. */
static bool evaluate(const struct location *location, struct frame_state *state,
		     const uint64_t *cfa, uint64_t *result)
{
	switch (location->kind) {
	case LOCATION_AT_CFA:
	case LOCATION_IS_CFA:
		*result = (cfa ? *cfa : 0) + (uint64_t)location->offset;
		return true;
	case LOCATION_IS_REGISTER:
		if (!frame_state_register(state, location->source, result))
			return false;
		*result += (uint64_t)location->offset;
		return true;
	case LOCATION_AT_EXPRESSION:
	case LOCATION_IS_EXPRESSION:
		return expression_evaluate(
			state, cursor_over(location->expression, location->expression_size), cfa,
			result);
	default:
		return frame_state_fail(state, UNSPOOL_STOP_BAD_RULE);
	}
}

/*
 * gcc leaves a register's rule in place after popping it. The slot is then below SP, where not
 * every recorder copies, but the register itself holds the caller's value again.
 */
static bool was_popped(const struct frame_state *state, uint64_t slot)
{
	uint64_t depth = state->registers.value[state->machine->sp] - slot;

	return depth - 1 < 512 && !memory_span_at(&state->memory, slot).size;
}

/*
 * In a realigned frame gcc gives the slots relative to the frame pointer, and leaves those rules in
 * place after restoring it. It then no longer points into the frame, and all is restored.
 */
static bool has_outlived_frame(const struct rule *rule, const struct location *change,
			       struct frame_state *state, uint64_t cfa)
{
	const struct machine *machine = state->machine;
	uint64_t sp = state->registers.value[machine->sp], fp;

	return change->kind == LOCATION_AT_EXPRESSION && change->expression_size &&
	       change->expression[0] == DW_OP_breg0 + machine->fp &&
	       change->target != rule->return_column && rule->cfa.kind == LOCATION_IS_REGISTER &&
	       rule->cfa.source != machine->fp && frame_state_register(state, machine->fp, &fp) &&
	       fp - sp >= cfa - sp;
}

static void set_register(struct frame_state *state, uint8_t number, uint64_t value, bool deferred)
{
	state->registers.value[number] = value;
	state->registers.known |= BIT(number);
	state->original &= ~BIT(number);
	state->deferred = (state->deferred & ~BIT(number)) | (uint64_t)deferred << number;
}

static bool restore_registers(const struct rule *rule, struct frame_state *state, uint64_t cfa,
			      struct frame_state *caller)
{
	for (const struct location *change = rule->changes; change < rule->changes + rule->count;
	     change++) {
		bool saved =
			change->kind == LOCATION_AT_CFA || change->kind == LOCATION_AT_EXPRESSION;
		bool essential = change->target == rule->return_column;
		uint64_t result;

		if (has_outlived_frame(rule, change, state, cfa))
			continue;
		if (!evaluate(change, state, &cfa, &result)) {
			if (essential)
				return false;
			if (change->target != state->machine->sp)
				caller->registers.known &= ~BIT(change->target);
		} else if (!saved || change->target == state->machine->pc ||
			   !was_popped(state, result)) {
			set_register(caller, change->target, result, saved);
		}
	}
	return true;
}

/* Where SP is in doubt, a function that saves the frame pointer has also pointed it at that slot.
 */
static bool find_cfa(const struct rule *rule, struct frame_state *state, uint64_t *cfa)
{
	const struct machine *machine = state->machine;
	bool in_doubt = state->sp_is_guess && rule->cfa.kind == LOCATION_IS_REGISTER &&
			rule->cfa.source == machine->sp && rule->method != UNSPOOL_METHOD_SCAN;

	for (size_t i = 0; in_doubt && i < rule->count; i++) {
		if (rule->changes[i].target == machine->fp &&
		    rule->changes[i].kind == LOCATION_AT_CFA) {
			if (!frame_state_register(state, machine->fp, cfa))
				return false;
			*cfa -= (uint64_t)rule->changes[i].offset;
			return true;
		}
	}
	return evaluate(&rule->cfa, state, NULL, cfa);
}

bool rule_step(const struct rule *rule, struct frame_state *state, struct frame_state *caller)
{
	const struct machine *machine = state->machine;
	uint64_t cfa, pc, sp;

	if (!(state->registers.known & BIT(machine->sp)))
		return frame_state_fail(state, UNSPOOL_STOP_MEMORY_MISSING);
	if (!find_cfa(rule, state, &cfa))
		return false;
	set_register(caller, machine->sp, cfa, false);
	if (!restore_registers(rule, state, cfa, caller))
		return false;
	if (!frame_state_register(caller, rule->return_column, &pc) ||
	    !frame_state_register(caller, machine->sp, &sp))
		return frame_state_fail(state, caller->failure);
	/* The call overwrote the link register; only a signal frame keeps the caller's. */
	if (rule->method != UNSPOOL_METHOD_SIGNAL && rule->return_column == machine->link) {
		caller->registers.known &= ~BIT(machine->link);
		caller->original &= ~BIT(machine->link);
	}
	set_register(caller, machine->pc, pc & state->address_mask, false);
	set_register(caller, machine->sp, sp, false);
	caller->sp_is_guess =
		machine->record_may_be_low && (rule->method == UNSPOOL_METHOD_FRAME_POINTER ||
					       rule->method == UNSPOOL_METHOD_SCAN);
	return true;
}

bool rule_apply(const struct rule *rule, struct frame_state *state)
{
	struct frame_state caller = *state;

	if (!rule_step(rule, state, &caller))
		return false;
	*state = caller;
	return true;
}
