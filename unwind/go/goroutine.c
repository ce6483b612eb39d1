#include "unwind/go/goroutine.h"

#include "unwind/cfi/apply.h"

/* Offsets in runtime.g. Newer versions drop the word before the link register, which is 0. */
enum {
	G_STACK_LOW = 0,
	G_STACK_HIGH = 8,
	G_SAVED_SP = 56,
	G_SAVED_PC = 64,
	G_SELF = 72,
	G_SAVED_LINK = 88,
};

static bool find_record(struct frame_state *state, uint64_t *g)
{
	for (size_t i = 0; i < state->memory.count; i++) {
		uint64_t self;

		*g = state->memory.base + state->memory.spans[i].address;
		if (memory_peek(&state->memory, *g + G_SELF, &self) && self == *g)
			return true;
	}
	return frame_state_fail(state, UNSPOOL_STOP_MEMORY_MISSING);
}

static bool load(struct frame_state *state, uint8_t number, uint64_t address)
{
	state->registers.known |= BIT(number);
	state->deferred &= ~BIT(number);
	state->original &= ~BIT(number);
	return frame_state_read(state, address, 8, &state->registers.value[number]);
}

/* The function that ran out of stack is saved as it was on entry. */
static bool resume_prologue(struct frame_state *state, uint64_t g)
{
	const struct arch *arch = state->arch;

	if (!load(state, arch->sp, g + G_SAVED_SP) || !load(state, arch->pc, g + G_SAVED_PC))
		return false;
	return arch->link == NO_REGISTER || (load(state, arch->link, g + G_SAVED_LINK) &&
					     (state->registers.value[arch->link] ||
					      load(state, arch->link, g + G_SAVED_LINK + 8)));
}

/* Where asmcgocall made no switch, it leaves a null goroutine and its own SP on the stack. */
static bool find_unswitched_sp(struct frame_state *state, uint64_t sp, uint64_t *slot)
{
	bool has_link = state->arch->link != NO_REGISTER;
	uint64_t g;

	*slot = sp + (has_link ? 8 : 40);
	return frame_state_read(state, sp + (has_link ? 0 : 48), 8, &g) && !g;
}

bool goroutine_return(const struct rule *rule, struct frame_state *state)
{
	uint64_t sp = state->registers.value[state->arch->sp], g, low, high, slot;

	if (rule->go_switch == GO_SWITCH_CALLS_C && find_unswitched_sp(state, sp, &slot))
		return load(state, state->arch->sp, slot) && rule_apply(rule, state);
	if (!find_record(state, &g) || !frame_state_read(state, g + G_STACK_LOW, 8, &low) ||
	    !frame_state_read(state, g + G_STACK_HIGH, 8, &high))
		return false;
	if (sp >= low && sp < high) {
		/* Only the record of a system stack stops short of the link register. */
		bool abandoned = (rule->go_switch == GO_SWITCH_GROWS ||
				  rule->go_switch == GO_SWITCH_PARKS) &&
				 !memory_span_at(&state->memory, g + G_SAVED_LINK).size;

		return abandoned ? frame_state_fail(state, UNSPOOL_STOP_ROOT)
				 : rule_apply(rule, state);
	}
	if (rule->go_switch == GO_SWITCH_PARKS)
		return frame_state_fail(state, UNSPOOL_STOP_ROOT);
	if (rule->go_switch == GO_SWITCH_GROWS)
		return resume_prologue(state, g);
	return load(state, state->arch->sp, g + G_SAVED_SP) && rule_apply(rule, state);
}
