#include "unwind/walk/quick.h"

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

/* Whether a careful step would stop too, for want of that return address, and try nothing else. */
static bool ends_at(const struct walk *walk, uint64_t return_slot, uint64_t sp)
{
	struct frame_state state = walk->state;
	uint64_t word;

	if (return_slot < sp || frame_state_read_word(&state, return_slot, &word))
		return false;
	walk->trace->stop = state.failure;
	return !walk->scans || state.failure == UNSPOOL_STOP_STACK_CUT;
}

/* The trace's room, which the careful steps grow, is a limit. It is compiled for each word size. */
static inline __attribute__((always_inline)) int
step_on(struct walk *walk, struct trace_frame frame, size_t *reached, size_t word_size)
{
	const struct frame_state *state = &walk->state;
	const struct machine *machine = state->machine;
	const uint64_t mask = state->address_mask, return_salt = site_salt(walk->space, false);
	const size_t room = MIN(walk->trace->frames.capacity, TRACE_DEPTH_LIMIT - 1);
	struct trace_frame *frames = walk->trace->frames.items;
	struct window window = {0};
	uint64_t tag = frame.pc ^ site_salt(walk->space, frame.exact);
	uint64_t fp = state->registers.value[machine->fp];
	uint64_t fp_slot = state->deferred & BIT(machine->fp) ? fp : 0;
	size_t count = walk->trace->frames.count;
	bool is_finished = false;

	for (; count < room; count++) {
		struct cached_site *slot = site_cache_slot(walk->cache, tag);

		if (unlikely(slot->tag != tag || !slot->shortcut))
			TRY(site_cache_fill(walk->cache, slot, machine, walk->space,
					    (struct place){frame.pc, frame.exact}, walk->error));

		const struct cached_site step = *slot;
		uint64_t base = frame.sp, next;

		frame.site = step.site;
		frames[count] = frame;
		if (unlikely(step.shortcut <= SHORTCUT_ROOT)) {
			walk->trace->stop = UNSPOOL_STOP_ROOT;
			is_finished = step.shortcut == SHORTCUT_ROOT;
			break;
		}
		if (step.shortcut == SHORTCUT_FROM_FP) {
			if (fp_slot && !read_word(&state->memory, word_size, &window, fp_slot, &fp))
				break;
			base = fp;
		}

		const uint64_t cfa = base + (uint64_t)step.cfa_offset * OFFSET_UNIT;
		const uint64_t return_slot = cfa - (uint64_t)step.return_depth * OFFSET_UNIT;

		if (unlikely(step.shortcut == SHORTCUT_LEAF)) {
			next = state->registers.value[machine->link];
			if (count || cfa < frame.sp)
				break;
		} else if (cfa <= frame.sp) {
			break;
		} else if (!read_word(&state->memory, word_size, &window, return_slot, &next)) {
			is_finished = ends_at(walk, return_slot, frame.sp);
			break;
		}
		if (step.fp_offset)
			fp_slot = return_slot + (uint64_t)step.fp_offset * OFFSET_UNIT;
		frame = (struct trace_frame){
			.pc = next & mask, .sp = cfa, .method = UNSPOOL_METHOD_CFI};
		tag = frame.pc ^ return_salt;
	}
	*reached = count;
	if (is_finished)
		walk->trace->frames.count = count + 1;
	return is_finished;
}

int walk_quickly(struct walk *walk, struct trace_frame first, size_t *reached)
{
	const struct frame_state *state = &walk->state;
	const struct machine *machine = state->machine;
	const uint64_t needed = BIT(machine->sp) | BIT(machine->fp) |
				(walk->trace->frames.count ? 0 : machine_link_bit(machine));

	*reached = walk->trace->frames.count;
	if ((state->registers.known & needed) != needed || state->observer || state->sp_is_guess ||
	    walk->vague_pc ||
	    (state->deferred & BIT(machine->fp) && !state->registers.value[machine->fp]))
		return 0;
	return machine->word_size == 8 ? step_on(walk, first, reached, 8)
				       : step_on(walk, first, reached, 4);
}
