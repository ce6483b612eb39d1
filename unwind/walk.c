#include "unwind/walk.h"

#include "unwind/walk_step.h"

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
	struct trace_frame frame = walk_first_frame(state);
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
		const struct unspool_sample *sample, const struct walk_observer *observer,
		struct trace *trace, struct unspool_error *error)
{
	struct walk walk = {
		.cache = cache, .space = space, .sample = sample, .trace = trace, .error = error};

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

	walk.state.observer = observer;

	int finished = observer ? 0 : walk_quickly(&walk);

	return finished ? MIN(finished, 0) : walk_carefully(&walk);
}
