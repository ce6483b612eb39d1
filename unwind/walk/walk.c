#include "unwind/walk/walk.h"

#include "unwind/unspool.h"
#include "unwind/walk/careful.h"
#include "unwind/walk/ends.h"

/* The span last read from, as the addresses at which a whole word starts. */
struct window {
	uint64_t first, count;
	const uint8_t *data;
};

static struct window window_at(const struct memory *memory, uint64_t address)
{
	struct unspool_span span = memory_span_at(memory, address);

	return (struct window){span.address, span.size - MIN(span.size, memory->word_size - 1U),
			       span.data};
}

static inline bool read_word(const struct memory *memory, size_t word_size, struct window *window,
			     uint64_t address, uint64_t *value)
{
	if (unlikely(address - window->first >= window->count)) {
		*window = window_at(memory, address);
		if (address - window->first >= window->count)
			return false;
	}

	const uint8_t *word = window->data + (address - window->first);

	*value = word_size == 8 ? load_u64(word) : load_u32(word);
	return true;
}

/* Returns 1 if the code there says so. */
static int has_no_caller(struct walk *walk, const struct machine *machine, struct place pc)
{
	const struct rule *rule;

	TRY(site_cache_rule(walk->cache, machine, walk->space, pc, &rule, walk->error));
	return rule->ends && rule->stop == UNSPOOL_STOP_ROOT;
}

/*
 * Nearly every stack needs only the pc, SP and FP. Returns 1 if this one did, and 0 at the first
 * thing out of the ordinary, which leaves all judgement to walk_carefully. The trace's room, which
 * that grows, counts as one such thing. It is compiled for each word size.
 */
static inline __attribute__((always_inline)) int walk_quickly(struct walk *walk, size_t word_size)
{
	const struct frame_state *state = &walk->state;
	const struct machine *machine = state->machine;
	const uint64_t *registers = state->registers.value, mask = state->address_mask;
	const uint64_t needed = BIT(machine->sp) | BIT(machine->fp) | machine_link_bit(machine);

	if ((state->registers.known & needed) != needed)
		return 0;

	struct trace_frame *frames = walk->trace->frames.items;
	struct place pc = {frame_state_pc(state), true};
	const size_t room = MIN(walk->trace->frames.capacity, TRACE_DEPTH_LIMIT - 1);
	const uint64_t return_salt = site_salt(walk->space, false);
	uint64_t tag = pc.address ^ site_salt(walk->space, true);
	struct window window = {0};
	uint64_t sp = registers[machine->sp], fp = registers[machine->fp], fp_slot = 0;

	for (size_t count = 0; count < room; count++) {
		struct cached_site *slot = site_cache_slot(walk->cache, tag);

		if (unlikely(slot->tag != tag || !slot->shortcut))
			TRY(site_cache_fill(walk->cache, slot, machine, walk->space, pc,
					    walk->error));

		const struct cached_site step = *slot;
		const uint64_t cfa_offset = (uint64_t)step.cfa_offset * OFFSET_UNIT;
		uint64_t cfa = sp + cfa_offset, next;

		frames[count] = (struct trace_frame){
			pc.address, sp, step.site,
			pc.exact ? UNSPOOL_METHOD_REGS : UNSPOOL_METHOD_CFI, pc.exact};
		if (step.shortcut == SHORTCUT_FROM_FP) {
			if (fp_slot && !read_word(&state->memory, word_size, &window, fp_slot, &fp))
				return 0;
			cfa = fp + cfa_offset;
		} else if (step.shortcut <= SHORTCUT_NONE) {
			walk->trace->frames.count = count + 1;
			walk->trace->stop = UNSPOOL_STOP_ROOT;
			return has_no_caller(walk, machine, pc);
		}

		const uint64_t return_slot = cfa - (uint64_t)step.return_depth * OFFSET_UNIT;

		if (unlikely(step.shortcut == SHORTCUT_LEAF)) {
			next = registers[machine->link];
			if (count || cfa < sp)
				return 0;
		} else if (cfa <= sp ||
			   !read_word(&state->memory, word_size, &window, return_slot, &next)) {
			return 0;
		}
		fp_slot = step.fp_offset ? return_slot + (uint64_t)step.fp_offset * OFFSET_UNIT
					 : fp_slot;
		pc = (struct place){next & mask, false};
		tag = pc.address ^ return_salt;
		sp = cfa;
	}
	return 0;
}

/* The recorder's own chain is whole only if the code at its end says that it has no caller. */
static int copy_chain(struct walk *walk, const struct machine *machine, struct unspool_words chain)
{
	struct trace *trace = walk->trace;
	struct place pc = {0};
	uint64_t mask =
		machine->address_mask
			? machine->address_mask(walk->sample, space_highest_address(walk->space))
			: UINT64_MAX;

	for (size_t i = 0; i < MIN(chain.count, TRACE_DEPTH_LIMIT); i++) {
		pc = (struct place){walk_strip_pc(walk->space, word_at(chain, i), mask), i == 0};
		if (!vector_push(&trace->frames,
				 (struct trace_frame){.pc = pc.address,
						      .method = UNSPOOL_METHOD_RECORDED,
						      .exact = pc.exact}))
			return fail_memory(walk->error);
	}

	const int is_whole = has_no_caller(walk, machine, pc);

	trace->stop = is_whole > 0 ? UNSPOOL_STOP_ROOT : UNSPOOL_STOP_MEMORY_MISSING;
	return MIN(is_whole, 0);
}

/* Of a sample that can't be walked. */
static int add_innermost(const struct unspool_sample *sample, struct trace *trace,
			 struct unspool_error *error)
{
	struct trace_frame frame = {
		.pc = sample_pc(sample), .method = UNSPOOL_METHOD_REGS, .exact = true};

	return !frame.pc || vector_push(&trace->frames, frame) ? 0 : fail_memory(error);
}

int walk_sample(struct site_cache *cache, const struct space *space,
		const struct unspool_sample *sample, const struct walk_observer *observer,
		struct trace *trace, struct unspool_error *error)
{
	struct walk walk; /* its state is too large to clear for every sample */

	walk.cache = cache;
	walk.scans = cache->flags & UNSPOOL_SCAN;
	walk.space = space;
	walk.sample = sample;
	walk.trace = trace;
	walk.switches = 0;
	walk.vague_pc = 0;
	walk.error = error;

	trace->frames.count = 0;
	if (sample->user_chain.count && (!sample->span_count || !sample->registers.layout)) {
		const struct machine *machine = machine_of_sample(sample);

		trace->stop = UNSPOOL_STOP_UNSUPPORTED_ABI;
		return machine ? copy_chain(&walk, machine, sample->user_chain) : 0;
	}
	if (!walk_start(&walk.state, sample, space)) {
		trace->stop = walk.state.failure;
		return add_innermost(sample, trace, error);
	}

	walk.state.observer = observer;

	int finished = observer				  ? 0
		       : walk.state.memory.word_size == 8 ? walk_quickly(&walk, 8)
							  : walk_quickly(&walk, 4);

	return finished ? MIN(finished, 0) : walk_carefully(&walk);
}
