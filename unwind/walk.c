#include "unwind/walk.h"

#include "unwind/cfi/apply.h"

/* How often a stack may lead to a lower address, as it does at signal frames and stack switches. */
#define SWITCH_LIMIT 64

struct walk {
	struct rule_cache *cache;
	const struct space *space;
	struct frame_state state;
	struct trace *trace;
	unsigned switches;
	struct unspool_error *error;
};

static struct trace_frame first_frame(const struct frame_state *state)
{
	return (struct trace_frame){state->registers.value[state->arch->pc], UNSPOOL_METHOD_REGS,
				    true};
}

static bool read_word(const struct memory *memory, struct unspool_span *near, uint64_t address,
		      uint64_t *value)
{
	if (unlikely(!range_fits(address - near->address, 8, near->size))) {
		*near = memory_span_at(memory, address);
		if (!range_fits(address - near->address, 8, near->size))
			return false;
	}
	*value = load_u64((const uint8_t *)near->data + (address - near->address));
	return true;
}

/*
 * Nearly every stack needs only the pc, SP and FP. Returns 1 if this one did, and 0 at the first
 * thing out of the ordinary, which leaves all judgement to walk_carefully.
 */
static int walk_quickly(struct walk *walk)
{
	const struct frame_state *state = &walk->state;
	const struct arch *arch = state->arch;
	struct trace *trace = walk->trace;
	struct trace_frame frame = first_frame(state);
	struct unspool_span near = {0};
	uint64_t needed = BIT(arch->sp) | BIT(arch->fp), fp_slot = 0;

	if (arch->link != NO_REGISTER)
		needed |= BIT(arch->link);
	if ((state->registers.known & needed) != needed)
		return 0;

	uint64_t sp = state->registers.value[arch->sp], fp = state->registers.value[arch->fp];

	while (trace->frames.count < TRACE_DEPTH_LIMIT) {
		const struct cached_rule *step =
			rule_cache_get(walk->cache, arch, walk->space,
				       (struct place){frame.pc, frame.exact}, walk->error);

		if (unlikely(!step))
			return walk->error->status;
		if (unlikely(!vector_push(&trace->frames, frame)))
			return fail_memory(walk->error);
		if (step->shortcut == SHORTCUT_NONE) {
			trace->stop = step->rule->stop;
			return step->rule->ends && trace->stop == UNSPOOL_STOP_ROOT;
		}
		if (step->shortcut == SHORTCUT_FROM_FP && fp_slot &&
		    !read_word(&state->memory, &near, fp_slot, &fp))
			return 0;

		uint64_t cfa =
			(step->shortcut == SHORTCUT_FROM_FP ? fp : sp) + (uint64_t)step->cfa_offset;

		if (step->shortcut == SHORTCUT_LEAF && frame.exact && cfa >= sp)
			frame.pc = state->registers.value[arch->link];
		else if (step->shortcut == SHORTCUT_LEAF || cfa <= sp ||
			 !read_word(&state->memory, &near, cfa + (uint64_t)step->return_offset,
				    &frame.pc))
			return 0;
		if (step->fp_offset)
			fp_slot = cfa + (uint64_t)step->fp_offset;
		frame.pc &= state->address_mask;
		frame.method = step->method;
		frame.exact = false;
		sp = cfa;
	}
	return 0;
}

/* A frame with no stack of its own, or a move to another stack, is fine now and then. */
static bool made_progress(struct walk *walk, const struct rule *rule, struct trace_frame callee,
			  uint64_t callee_sp)
{
	const struct frame_state *state = &walk->state;
	uint64_t sp = state->registers.value[state->arch->sp];

	if (sp > callee_sp)
		return true;
	if (sp == callee_sp && !callee.exact)
		return false;
	if (sp < callee_sp && rule->method != UNSPOOL_METHOD_SIGNAL &&
	    rule->cfa.kind == LOCATION_IS_REGISTER && memory_span_at(&state->memory, sp).size &&
	    callee_sp - sp < 4 * KIB)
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
	       frame_state_read(state, state->registers.value[state->arch->sp], 8, &count) &&
	       count - 1 < MIB;
}

/* Moves the state and the frame on to the caller. On false the state has the reason. */
static bool step_to_caller(struct walk *walk, const struct rule *rule, struct trace_frame *frame)
{
	struct frame_state *state = &walk->state;
	uint64_t sp = state->registers.value[state->arch->sp], result;

	if (rule->ends)
		return frame_state_fail(state, rule->stop);
	if (rule->forks && frame_state_register(state, state->arch->syscall.result, &result) &&
	    result == 0)
		return frame_state_fail(state, UNSPOOL_STOP_ROOT);
	if (walk->trace->frames.count == TRACE_DEPTH_LIMIT)
		return frame_state_fail(state, UNSPOOL_STOP_DEPTH_LIMIT);
	if (!rule_apply(rule, state))
		return false;
	if (!made_progress(walk, rule, *frame, sp))
		return frame_state_fail(state, UNSPOOL_STOP_NO_PROGRESS);
	*frame = (struct trace_frame){state->registers.value[state->arch->pc], rule->method,
				      rule->method == UNSPOOL_METHOD_SIGNAL};
	if (frame->pc || frame->exact)
		return true;
	return frame_state_fail(state,
				is_at_arguments(state) ? UNSPOOL_STOP_ROOT : UNSPOOL_STOP_BAD_RULE);
}

static int walk_carefully(struct walk *walk)
{
	struct trace_frame frame = first_frame(&walk->state);
	const struct rule *rule;

	walk->trace->frames.count = 0;
	do {
		struct place pc = {frame.pc, frame.exact};
		const struct cached_rule *cached =
			rule_cache_get(walk->cache, walk->state.arch, walk->space, pc, walk->error);
		struct whereabouts where;

		if (!cached)
			return walk->error->status;
		rule = cached->rule;
		if (!rule->ends && cached->shortcut == SHORTCUT_NONE) {
			TRY(space_locate(walk->space, pc, &where, walk->error));
			walk->state.load_bias = pc.address - where.place.address;
		}
		/* A trampoline is returned to, but was never called. */
		if (!vector_push(&walk->trace->frames,
				 (struct trace_frame){
					 frame.pc, frame.method,
					 frame.exact || rule->method == UNSPOOL_METHOD_SIGNAL}))
			return fail_memory(walk->error);
	} while (step_to_caller(walk, rule, &frame));
	walk->trace->stop = walk->state.failure;
	return 0;
}

/* The recorder's own chain is whole only if the code at its end says that it has no caller. */
static int copy_chain(struct walk *walk, const struct arch *arch, struct unspool_words chain)
{
	struct trace *trace = walk->trace;
	struct place pc = {0};

	for (size_t i = 0; i < MIN(chain.count, TRACE_DEPTH_LIMIT); i++) {
		pc = (struct place){word_at(chain, i), i == 0};
		if (!vector_push(
			    &trace->frames,
			    (struct trace_frame){pc.address, UNSPOOL_METHOD_RECORDED, pc.exact}))
			return fail_memory(walk->error);
	}

	const struct cached_rule *last =
		rule_cache_get(walk->cache, arch, walk->space, pc, walk->error);

	if (!last)
		return walk->error->status;
	trace->stop = last->rule->ends && last->rule->stop == UNSPOOL_STOP_ROOT
			      ? UNSPOOL_STOP_ROOT
			      : UNSPOOL_STOP_MEMORY_MISSING;
	return 0;
}

int walk_sample(struct rule_cache *cache, const struct space *space,
		const struct unspool_sample *sample, struct trace *trace,
		struct unspool_error *error)
{
	struct walk walk = {.cache = cache, .space = space, .trace = trace, .error = error};

	trace->frames.count = 0;
	if (sample->user_chain.count && (!sample->span_count || !sample->registers.layout)) {
		const struct arch *arch = arch_of_sample(sample);

		trace->stop = UNSPOOL_STOP_UNSUPPORTED_ABI;
		return arch ? copy_chain(&walk, arch, sample->user_chain) : 0;
	}
	if (!frame_state_init(&walk.state, sample, space_highest_address(space))) {
		trace->stop = walk.state.failure;
		return 0;
	}

	int finished = walk_quickly(&walk);

	return finished ? MIN(finished, 0) : walk_carefully(&walk);
}
