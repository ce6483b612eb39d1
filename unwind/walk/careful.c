#include "unwind/walk/careful.h"

#include "unwind/walk/deduce.h"
#include "unwind/walk/generated.h"
#include "unwind/walk/guesses.h"

/* A call through a bad pointer faults before the callee has run at all. */
static bool is_wild_call(const struct walk *walk, const struct trace_frame *frame)
{
	bool faulted = walk->sample->signal || frame->method == UNSPOOL_METHOD_SIGNAL;

	return frame->exact && (frame->pc < NULL_PAGES || faulted) &&
	       !space_region(walk->space, frame->pc);
}

static int step_without_rule(struct walk *walk, bool exact, enum unspool_method *method)
{
	int status = generated_step(walk, exact, method);

	if (status)
		return status;
	*method = UNSPOOL_METHOD_FRAME_POINTER;
	status = arch_of(walk->state.machine)->step_without_rule(walk, exact);
	if (status)
		return status;
	*method = UNSPOOL_METHOD_SCAN;
	return generated_step_in_borrowed_frame(walk);
}

/* Tries the frame's rule and then the guesses in turn, and sets *method to the one that worked. */
static int step(struct walk *walk, const struct rule *rule, const struct trace_frame *frame,
		enum unspool_method *method)
{
	const enum unspool_stop *reason = &walk->state.failure;
	struct row row;
	int status;

	*method = walk->state.deduced ? UNSPOOL_METHOD_CODE : rule->method;
	status = walk_step_by_rule(walk, rule, frame->exact);
	if (status || *reason == UNSPOOL_STOP_ROOT)
		return status;
	if (is_wild_call(walk, frame)) {
		*method = UNSPOOL_METHOD_CODE;
		row_at_entry(walk->state.machine, &row);
		status = walk_step_by_row(walk, &row, *method, true)
				 ?: walk_stop(walk, UNSPOOL_STOP_MODULE_MISSING);
	} else if (*reason == UNSPOOL_STOP_NO_RULE ||
		   (rule->method == UNSPOOL_METHOD_CODE && *reason == UNSPOOL_STOP_BAD_RULE)) {
		status = step_without_rule(walk, frame->exact, method);
	}
	if (status || !walk->scans || *reason == UNSPOOL_STOP_STACK_CUT)
		return status;
	*method = UNSPOOL_METHOD_SCAN;
	return guess_by_scanning(walk);
}

static const struct rule *find_kernel_rule(struct walk *walk, struct place pc,
					   union rule_storage *storage)
{
	struct row row;

	return arch_of(walk->state.machine)->find_kernel_row(walk, pc, &row)
		       ? rule_from_row_in(storage, &row, UNSPOOL_METHOD_CODE)
		       : NULL;
}

static int enter_frame(struct walk *walk, struct trace_frame frame, union rule_storage *storage,
		       const struct rule **rule)
{
	const struct walk_observer *observer = walk->state.observer;
	struct place pc = {frame.pc, frame.exact};
	const int shortcut = walk_find_rule(walk, pc, rule);
	const struct arch *arch = arch_of(walk->state.machine);
	struct whereabouts where;

	TRY(shortcut);
	walk->in_entry = false;
	if (shortcut <= SHORTCUT_NONE) {
		TRY(space_locate(walk->space, pc, &where, walk->error));
		walk->state.load_bias = pc.address - where.place.address;
		walk->in_entry =
			where.module && entry_function_holds(&where.module->entry, where.place);
		if (!where.module && arch->find_kernel_row)
			*rule = find_kernel_rule(walk, pc, storage) ?: *rule;
	}
	if (walk->vague_pc)
		frame = (struct trace_frame){walk->vague_pc, frame.sp, 0, frame.method, true};
	walk->vague_pc = walk->state.deduced = 0;
	TRY(deduce_registers(walk, *rule, pc.exact));
	/* A trampoline is returned to, but was never called. */
	frame.exact |= (*rule)->method == UNSPOOL_METHOD_SIGNAL;
	if (!vector_push(&walk->trace->frames, frame))
		return fail_memory(walk->error);
	if (observer && observer->frame)
		observer->frame(observer->context, &frame, &walk->state);
	return 0;
}

int walk_carefully(struct walk *walk)
{
	struct trace_frame frame = trace_frame_at(&walk->state, UNSPOOL_METHOD_REGS);
	enum unspool_method method = UNSPOOL_METHOD_REGS;
	const struct rule *rule = NULL;
	union rule_storage storage;
	int status;

	walk->trace->frames.count = 0;
	do {
		TRY(enter_frame(walk, frame, &storage, &rule));
		if (walk->trace->frames.count == TRACE_DEPTH_LIMIT)
			status = walk_stop(walk, UNSPOOL_STOP_DEPTH_LIMIT);
		else
			status = step(walk, rule, &frame, &method);
		frame = trace_frame_at(&walk->state, method);
	} while (status > 0);
	walk->trace->stop = walk->state.failure;
	return status;
}
