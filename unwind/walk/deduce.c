#include "unwind/walk/deduce.h"

#include "unwind/modules/rule_sources.h"

/* How far above SP the caller of a function without a frame may have saved its return address. */
#define LINK_REACH KIB

static bool lacks(const struct frame_state *state, uint8_t number)
{
	return number < REGISTER_COUNT && !(state->registers.known & BIT(number));
}

static void set_deduced(struct frame_state *state, uint8_t number, uint64_t value)
{
	state->registers.value[number] = value;
	state->registers.known |= BIT(number);
	state->deduced |= BIT(number);
	state->deferred &= ~BIT(number);
	state->original &= ~BIT(number);
}

/* Returns whether it lies in a module of the thread's machine. */
static int locate(const struct walk *walk, struct place pc, struct whereabouts *where)
{
	TRY(space_locate(walk->space, pc, where, walk->error));
	return where->module && where->module->machine == walk->state.machine;
}

/* Trimming must keep the words that a trial reads, but nobody is to take its rules for real. */
static struct walk trial_of(const struct walk *walk, struct walk_observer *quiet)
{
	struct walk trial = *walk;

	*quiet = walk->state.observer ? *walk->state.observer : (struct walk_observer){0};
	quiet->rule = NULL;
	trial.state.observer = quiet;
	trial.in_entry = false;
	return trial;
}

/* A stack is full of return addresses that earlier calls have left. */
static int may_return_to(const struct walk *walk, const struct whereabouts *callee,
			 uint64_t address)
{
	struct whereabouts caller;
	int status = walk_is_return_address(walk, address, false);

	if (status <= 0)
		return status;
	status = locate(walk, (struct place){address, false}, &caller);
	if (status <= 0)
		return status ?: 1;
	return module_may_call(caller.module, caller.place.address, callee->module, callee->place,
			       walk->error);
}

static int deduce_frame_pointer(struct walk *walk, const struct rule *rule, bool exact)
{
	struct frame_state *state = &walk->state;
	const uint8_t base =
		rule->cfa.kind == LOCATION_IS_REGISTER ? rule->cfa.source : state->machine->fp;
	struct whereabouts where;
	struct walk_observer quiet;
	int32_t size;

	if (rule->ends || rule->apply || rule->method == UNSPOOL_METHOD_SIGNAL ||
	    !lacks(state, base) || lacks(state, state->machine->sp) || state->sp_is_guess)
		return 0;

	int status = locate(walk, (struct place){frame_state_pc(state), exact}, &where);

	if (status <= 0)
		return status;
	TRY(module_frame_size(where.module, where.place, base, &size, walk->error));
	if (size < 0)
		return 0;

	const uint64_t value = frame_state_sp(state) + (uint64_t)size;
	struct walk trial = trial_of(walk, &quiet);

	set_deduced(&trial.state, base, value);
	status = walk_step_by_rule(&trial, rule, exact);
	if (status > 0)
		status = may_return_to(walk, &where, frame_state_pc(&trial.state));
	else if (status == 0)
		status = trial.state.failure == UNSPOOL_STOP_STACK_CUT;
	if (status > 0)
		set_deduced(state, base, value);
	return MIN(status, 0);
}

static int step_from_call(struct walk *walk)
{
	const struct rule *rule;

	TRY(walk_find_rule(walk, (struct place){frame_state_pc(&walk->state), false}, &rule));
	TRY(deduce_frame_pointer(walk, rule, false));
	return walk_step_by_rule(walk, rule, false);
}

/* Whether, with that link register, the second step leads to `saved` and the third is sound too. */
static int leads_to(const struct walk *walk, const struct rule *rule, uint64_t link, uint64_t saved)
{
	struct walk_observer quiet;
	struct walk trial = trial_of(walk, &quiet);

	set_deduced(&trial.state, trial.state.machine->link, link);

	int status = walk_step_by_rule(&trial, rule, true);

	if (status > 0)
		status = step_from_call(&trial);
	if (status <= 0 || frame_state_pc(&trial.state) != saved)
		return MIN(status, 0);
	status = step_from_call(&trial);
	if (status)
		return status < 0
			       ? status
			       : walk_is_return_address(walk, frame_state_pc(&trial.state), false);
	return trial.state.failure == UNSPOOL_STOP_ROOT;
}

struct caller {
	uint64_t start, link;
	bool is_vague;
};

/* Returns 1 if `saved` follows a call of a caller of the leaf, whose frame holds it. */
static int find_caller(const struct walk *walk, const struct rule *rule, struct callee leaf,
		       uint64_t leaf_bias, uint64_t saved, struct caller *caller)
{
	struct whereabouts where;
	struct callee function;
	uint64_t link = 0;
	int status = locate(walk, (struct place){saved, false}, &where);

	if (status <= 0)
		return status;
	TRY(module_callee_before(where.module, where.place.address, leaf.module, &function,
				 walk->error));

	const int calls =
		function.start ? module_count_calls(function, leaf, &link, walk->error) : 0;
	const uint64_t bias =
		function.module == where.module ? saved - where.place.address : leaf_bias;

	if (calls <= 0)
		return calls;
	*caller = (struct caller){function.start + bias, link + bias, calls > 1};
	return leads_to(walk, rule, caller->link, saved);
}

static bool needs_link(const struct rule *rule, uint8_t link)
{
	for (size_t i = 0; i < rule->count; i++)
		if (rule->changes[i].target == link)
			return false;
	return !rule->ends && !rule->apply && rule->return_column == link;
}

/* The caller left no trace but its own return address, and the call before that names it. */
static int deduce_link(struct walk *walk, const struct rule *rule)
{
	struct frame_state *state = &walk->state;
	const struct machine *machine = state->machine;
	const uint64_t pc = frame_state_pc(state), sp = frame_state_sp(state);
	struct caller found = {0}, next = {0};
	struct whereabouts where;
	struct callee leaf;
	uint64_t word;
	int status = locate(walk, (struct place){pc, true}, &where);

	if (status <= 0)
		return status;
	TRY(module_function_at(where.module, where.place, &leaf, walk->error));
	for (uint64_t at = 0; leaf.start && at < LINK_REACH; at += machine->word_size) {
		if (!memory_peek(&state->memory, sp + at, &word))
			continue;
		status = find_caller(walk, rule, leaf, pc - where.place.address,
				     word & state->address_mask, &next);
		if (status < 0 || (status && found.link && found.link != next.link))
			return MIN(status, 0);
		if (status)
			found = next;
	}
	if (found.link)
		set_deduced(state, machine->link, found.link);
	walk->vague_pc = found.is_vague ? found.start : 0;
	return 0;
}

int deduce_registers(struct walk *walk, const struct rule *rule, bool exact)
{
	const struct frame_state *state = &walk->state;
	const uint8_t link = state->machine->link;

	TRY(deduce_frame_pointer(walk, rule, exact));
	return exact && lacks(state, link) && !lacks(state, state->machine->sp) &&
			       needs_link(rule, link)
		       ? deduce_link(walk, rule)
		       : 0;
}
