#include "unwind/rules/apply.h"

#include "unwind/rules/expression.h"

#include <dwarf.h>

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

bool rule_apply(const struct rule *rule, struct frame_state *state)
{
	const struct machine *machine = state->machine;
	struct frame_state caller = *state;
	uint64_t cfa, pc, sp;

	if (!(state->registers.known & BIT(machine->sp)))
		return frame_state_fail(state, UNSPOOL_STOP_MEMORY_MISSING);
	if (!find_cfa(rule, state, &cfa))
		return false;
	set_register(&caller, machine->sp, cfa, false);
	if (!restore_registers(rule, state, cfa, &caller))
		return false;
	if (!frame_state_register(&caller, rule->return_column, &pc) ||
	    !frame_state_register(&caller, machine->sp, &sp))
		return frame_state_fail(state, caller.failure);
	/* The call overwrote the link register; only a signal frame keeps the caller's. */
	if (rule->method != UNSPOOL_METHOD_SIGNAL && rule->return_column == machine->link) {
		caller.registers.known &= ~BIT(machine->link);
		caller.original &= ~BIT(machine->link);
	}
	set_register(&caller, machine->pc, pc & state->address_mask, false);
	set_register(&caller, machine->sp, sp, false);
	caller.sp_is_guess =
		machine->record_may_be_low && (rule->method == UNSPOOL_METHOD_FRAME_POINTER ||
					       rule->method == UNSPOOL_METHOD_SCAN);
	*state = caller;
	return true;
}
