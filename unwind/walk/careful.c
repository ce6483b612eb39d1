#include "unwind/walk/careful.h"

#include "unwind/rules/apply.h"
#include "unwind/rules/code/code_rules.h"
#include "unwind/runtimes/go/goroutine.h"
#include "unwind/walk/ends.h"

/* How often a stack may lead to a lower address, as it does at signal frames and stack switches. */
#define SWITCH_LIMIT 64
#define SAVED_REGISTER_LIMIT 6
#define SCAN_LIMIT (64 * KIB)
/* Nothing is mapped below vm.mmap_min_addr. */
#define NULL_PAGES (64 * KIB)

/* The step functions return 1 and move the state on, or 0 with a reason in it, or an error. */

static int stop(struct walk *walk, enum unspool_stop reason)
{
	return frame_state_fail(&walk->state, reason);
}

static uint64_t stack_pointer(const struct frame_state *state)
{
	return state->registers.value[state->arch->sp];
}

static uint64_t program_counter(const struct frame_state *state)
{
	return state->registers.value[state->arch->pc];
}

/* Returns 1 if there is code at the address, and nothing shows that it isn't just after a call. */
static int is_return_address(const struct walk *walk, uint64_t address, bool needs_file)
{
	struct whereabouts where;

	TRY(space_locate(walk->space, (struct place){address, false}, &where, walk->error));
	if (where.module)
		return code_may_be_returned_to(&where.module->code, where.place.address);
	return needs_file ? where.finding != NULL : where.region != NULL;
}

static bool reads_return_address(const struct rule *rule)
{
	for (size_t i = 0; i < rule->count; i++)
		if (rule->changes[i].target == rule->return_column)
			return rule->changes[i].kind != LOCATION_IS_REGISTER;
	return rule->go_switch;
}

/*
 * A frame with no stack of its own, or a move to another stack, is fine now and then. So is a
 * return address in a register, with which a walk could climb for ever and never miss a word.
 */
static bool made_progress(struct walk *walk, const struct rule *rule,
			  const struct frame_state *caller, bool exact)
{
	uint64_t from = stack_pointer(&walk->state), to = stack_pointer(caller);
	bool same_pc = program_counter(caller) == program_counter(&walk->state);

	/* Go keeps the link register of a function that is waiting for a larger stack. */
	exact |= caller->arch->link != NO_REGISTER &&
		 (walk->state.registers.known & BIT(caller->arch->link));
	if (to > from && (reads_return_address(rule) || (exact && !same_pc)))
		return true;
	if ((to >= from && same_pc) || (to == from && !exact))
		return false;
	return ++walk->switches <= SWITCH_LIMIT;
}

/*
 * Start-up code that clears the link register and jumps leaves a null return address. Zeroed memory
 * looks the same, so it counts only directly under the program's argument count.
 */
static bool is_at_arguments(struct frame_state *state)
{
	uint64_t fp, count;

	return state->arch->link != NO_REGISTER &&
	       frame_state_register(state, state->arch->fp, &fp) && fp == 0 &&
	       frame_state_read(state, stack_pointer(state), 8, &count) && count - 1 < MIB;
}

static int step_by_rule(struct walk *walk, const struct rule *rule, bool exact)
{
	struct frame_state caller = walk->state;
	uint64_t result;

	if (rule->ends)
		return stop(walk, rule->stop);
	if (rule->forks && frame_state_register(&caller, caller.arch->syscall.result, &result) &&
	    result == 0)
		return stop(walk, UNSPOOL_STOP_ROOT);
	if (!(rule->go_switch ? goroutine_return : rule_apply)(rule, &caller))
		return stop(walk, caller.failure);
	if (walk->in_entry && walk_is_at_start(walk->space, &caller, program_counter(&walk->state),
					       program_counter(&caller), stack_pointer(&caller)))
		return stop(walk, UNSPOOL_STOP_ROOT);
	if (!program_counter(&caller) && rule->method != UNSPOOL_METHOD_SIGNAL)
		return stop(walk,
			    is_at_arguments(&caller) ? UNSPOOL_STOP_ROOT : UNSPOOL_STOP_BAD_RULE);
	if (rule->method == UNSPOOL_METHOD_CFI &&
	    walk_is_count(walk->space, program_counter(&caller)))
		return stop(walk, UNSPOOL_STOP_BAD_RULE);
	/* What the compiler didn't write is checked against where it leads. */
	if (rule->method == UNSPOOL_METHOD_CODE || rule->method == UNSPOOL_METHOD_FRAME_POINTER) {
		int plausible = is_return_address(walk, program_counter(&caller), false);

		if (plausible <= 0)
			return plausible ?: stop(walk, UNSPOOL_STOP_NO_RULE);
	}
	if (!made_progress(walk, rule, &caller, exact))
		return stop(walk, UNSPOOL_STOP_NO_PROGRESS);
	walk->state = caller;
	return 1;
}

static void observe_rule(const struct walk *walk, const struct rule *rule)
{
	const struct walk_observer *observer = walk->state.observer;

	if (observer && observer->rule)
		observer->rule(observer->context, rule);
}

static int step_by_row(struct walk *walk, const struct row *row, enum unspool_method method,
		       bool exact)
{
	union rule_storage storage;
	const struct rule *rule = rule_from_row_in(&storage, row, method);

	observe_rule(walk, rule);
	return step_by_rule(walk, rule, exact);
}

/*
 * Returns 1 if an interrupted function has no frame record of its own. The link register then
 * points outside it, and not where the current record does.
 */
static int is_leaf(struct walk *walk)
{
	struct frame_state state = walk->state;
	struct whereabouts here, there;
	struct symbol function;
	uint64_t link, fp, saved;

	if (!frame_state_register(&state, state.arch->link, &link))
		return 0;
	link &= state.address_mask;
	if (frame_state_register(&state, state.arch->fp, &fp) &&
	    frame_state_read(&state, fp + 8, 8, &saved) && (saved & state.address_mask) == link)
		return 0;
	TRY(space_locate(walk->space, (struct place){program_counter(&state), true}, &here,
			 walk->error));
	TRY(space_locate(walk->space, (struct place){link, false}, &there, walk->error));
	if (here.region != there.region)
		return there.region && (here.finding || there.finding);
	return here.module && symtab_find(here.module->symtab, here.place.address, &function) &&
	       place_instruction(there.place) - function.start >= function.end - function.start;
}

/*
 * gcc builds the frame record of a realigned x86-64 frame on a copy of the return address, and
 * pushes the CFA among the saved registers. Returns how far above the record's end the CFA lies.
 */
static int64_t realignment_gap(struct frame_state *state, uint64_t fp)
{
	uint64_t end = fp + 16, copy, cfa, original;

	if (state->arch->link != NO_REGISTER || end % 32 ||
	    !memory_peek(&state->memory, fp + 8, &copy))
		return 0;
	for (uint64_t pushed = 1; pushed <= SAVED_REGISTER_LIMIT; pushed++)
		if (memory_peek(&state->memory, fp - 8 * pushed, &cfa) && cfa - end - 1 < 4 * KIB &&
		    memory_peek(&state->memory, cfa - 8, &original) && original == copy &&
		    frame_state_read(state, fp - 8 * pushed, 8, &cfa) &&
		    frame_state_read(state, fp + 8, 8, &copy))
			return (int64_t)(cfa - end);
	return 0;
}

static int step_by_frame_pointer(struct walk *walk, bool exact)
{
	struct frame_state *state = &walk->state;
	enum unspool_stop before = state->failure;
	uint64_t fp;
	struct row row;

	int status = exact ? is_leaf(walk) : 0;

	TRY(status);
	if (status) {
		row_at_entry(state->arch, &row);
		return step_by_row(walk, &row, UNSPOOL_METHOD_FRAME_POINTER, true)
			       ?: stop(walk, before);
	}
	if (!frame_state_register(state, state->arch->fp, &fp) || fp % 8 || fp < NULL_PAGES)
		return stop(walk,
			    state->failure == UNSPOOL_STOP_STACK_CUT ? state->failure : before);
	/* Just below SP is the dead part of this stack; far below may be another stack. */
	if (stack_pointer(state) - fp - 1 < 4 * KIB)
		return stop(walk, before);
	row_at_frame_record(state->arch, &row);

	int64_t gap = realignment_gap(state, fp);

	row.cfa.offset += gap;
	row.registers[state->arch->fp].offset -= gap;

	status = step_by_row(walk, &row, UNSPOOL_METHOD_FRAME_POINTER, exact);

	/* A register that wasn't a frame pointer after all says nothing about the dump. */
	if (status == 0 &&
	    (state->failure != UNSPOOL_STOP_STACK_CUT || fp - stack_pointer(state) > 8 * MIB))
		return stop(walk, before);
	return status;
}

static bool holds_frame_pointer(struct frame_state *state, uint64_t address)
{
	uint64_t fp, word;

	return frame_state_register(state, state->arch->fp, &fp) && fp > address + 8 &&
	       frame_state_read(state, address, 8, &word) && word == fp;
}

/*
 * In code that is interrupted outside its frame, the frame pointer is still the caller's,
 * and following it would skip the caller. The stack's top then shows a frame record that holds the
 * frame pointer's own value: one just pushed, or just popped, or left by the caller's last call.
 */
static int step_outside_frame(struct walk *walk)
{
	struct frame_state *state = &walk->state;
	enum unspool_stop before = state->failure;
	struct row row;

	if (state->arch->link != NO_REGISTER)
		return 0;
	for (int64_t offset = 8; offset >= 0; offset -= 8) {
		if (!holds_frame_pointer(state, stack_pointer(state) + (uint64_t)offset - 8))
			continue;
		row_above_return_address(state->arch, offset, &row);

		int status = step_by_row(walk, &row, UNSPOOL_METHOD_FRAME_POINTER, true);

		if (status)
			return status;
	}
	return stop(walk, before);
}

static int step_by_scanning(struct walk *walk)
{
	struct frame_state *state = &walk->state;
	enum unspool_stop before = state->failure;
	uint64_t sp = stack_pointer(state), word;
	struct row row;

	for (int64_t offset = 0; offset < (int64_t)SCAN_LIMIT; offset += 8) {
		if (!memory_peek(&state->memory, sp + (uint64_t)offset, &word))
			continue;

		int found = is_return_address(walk, word & state->address_mask, true);

		TRY(found);
		if (found) {
			row_above_return_address(state->arch, offset, &row);
			return step_by_row(walk, &row, UNSPOOL_METHOD_SCAN, false)
				       ?: stop(walk, before);
		}
	}
	return 0;
}

/* A call through a bad pointer faults before the callee has run at all. */
static bool is_wild_call(const struct walk *walk, const struct trace_frame *frame)
{
	bool faulted = walk->sample->signal || frame->method == UNSPOOL_METHOD_SIGNAL;

	return frame->exact && (frame->pc < NULL_PAGES || faulted) &&
	       !space_region(walk->space, frame->pc);
}

/* Tries the frame's rule and then the guesses in turn, and sets *method to the one that worked. */
static int step(struct walk *walk, const struct rule *rule, const struct trace_frame *frame,
		enum unspool_method *method)
{
	const enum unspool_stop *reason = &walk->state.failure;
	struct row row;
	int status;

	observe_rule(walk, rule);
	*method = rule->method;
	status = step_by_rule(walk, rule, frame->exact);
	if (status || *reason == UNSPOOL_STOP_ROOT)
		return status;
	if (is_wild_call(walk, frame)) {
		*method = UNSPOOL_METHOD_CODE;
		row_at_entry(walk->state.arch, &row);
		status = step_by_row(walk, &row, *method, true)
				 ?: stop(walk, UNSPOOL_STOP_MODULE_MISSING);
	} else if (*reason == UNSPOOL_STOP_NO_RULE ||
		   (rule->method == UNSPOOL_METHOD_CODE && *reason == UNSPOOL_STOP_BAD_RULE)) {
		*method = UNSPOOL_METHOD_FRAME_POINTER;
		status = (frame->exact ? step_outside_frame(walk) : 0)
				 ?: step_by_frame_pointer(walk, frame->exact);
	}
	if (status || !(walk->space->owner->session->flags & UNSPOOL_SCAN) ||
	    *reason == UNSPOOL_STOP_STACK_CUT)
		return status;
	*method = UNSPOOL_METHOD_SCAN;
	return step_by_scanning(walk);
}

static int enter_frame(struct walk *walk, struct trace_frame frame, const struct rule **rule)
{
	const struct walk_observer *observer = walk->state.observer;
	struct place pc = {frame.pc, frame.exact};
	const struct cached_rule *cached =
		rule_cache_get(walk->cache, walk->state.arch, walk->space, pc, walk->error);
	struct whereabouts where;

	if (!cached)
		return MIN((int)walk->error->status, -1); /* so that analyzers see a failure */
	*rule = cached->rule;
	walk->in_entry = false;
	if (cached->shortcut == SHORTCUT_NONE) {
		TRY(space_locate(walk->space, pc, &where, walk->error));
		walk->state.load_bias = pc.address - where.place.address;
		walk->in_entry =
			where.module && entry_function_holds(&where.module->entry, where.place);
	}
	/* A trampoline is returned to, but was never called. */
	frame.exact |= cached->rule->method == UNSPOOL_METHOD_SIGNAL;
	if (!vector_push(&walk->trace->frames, frame))
		return fail_memory(walk->error);
	if (observer && observer->frame)
		observer->frame(observer->context, &frame, &walk->state);
	return 0;
}

int walk_carefully(struct walk *walk)
{
	struct trace_frame frame = walk_first_frame(&walk->state);
	enum unspool_method method = UNSPOOL_METHOD_REGS;
	const struct rule *rule = NULL;
	int status;

	walk->trace->frames.count = 0;
	do {
		TRY(enter_frame(walk, frame, &rule));
		if (walk->trace->frames.count == TRACE_DEPTH_LIMIT)
			status = stop(walk, UNSPOOL_STOP_DEPTH_LIMIT);
		else
			status = step(walk, rule, &frame, &method);
		frame = (struct trace_frame){program_counter(&walk->state), method,
					     method == UNSPOOL_METHOD_SIGNAL};
	} while (status > 0);
	walk->trace->stop = walk->state.failure;
	return status;
}
