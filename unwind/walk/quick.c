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

static inline bool read_word(const struct frame_state *state, size_t word_size,
			     struct window *window, uint64_t address, uint64_t *value)
{
	if (unlikely(address - window->first >= window->count)) {
		*window = window_at(&state->memory, address);
		if (address - window->first >= window->count)
			return false;
	}

	const uint8_t *word = window->data + (address - window->first);

	*value = word_size == 8 ? load_u64(word) : load_u32(word);
	if (unlikely(state->observer) && state->observer->read)
		state->observer->read(state->observer->context, address, word_size,
				      &(uint64_t){*value});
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

/*
 * Outer frames are shared with the thread's last sample: while each return address is the same, so
 * is the step, and the next load need wait for neither that word nor the cache. Every word is still
 * read and compared, so a stale frame can't get in.
 *
 * The trace's room, which the careful steps grow, is a limit. It is compiled for each word size.
 */
static inline __attribute__((always_inline)) int
step_on(struct walk *walk, const struct trace_frame *first, size_t *reached, size_t word_size)
{
	const struct frame_state *state = &walk->state;
	const struct machine *machine = state->machine;
	const struct past_trace *past = &walk->trace->past[walk->trace->tid % PAST_TRACES];
	const size_t old_count = past->space == walk->space->number ? past->frames.count : 0;
	const struct trace_frame *const old = past->frames.items;
	const size_t room = MIN(walk->trace->frames.capacity, TRACE_DEPTH_LIMIT - 1);
	const uint64_t mask = state->address_mask;
	struct trace_frame *frames = walk->trace->frames.items;
	struct window window = {0};
	uint64_t pc = first->pc, sp = first->sp, fp = state->registers.value[machine->fp];
	uint64_t fp_slot = state->deferred & BIT(machine->fp) ? fp : 0;
	size_t count = walk->trace->frames.count, at = walk->past_frame;
	uint8_t method = first->method;
	bool exact = first->exact, is_finished = false;

	for (; count < room; count++, method = UNSPOOL_METHOD_CFI, exact = false) {
		struct quick_step step;

		while (at < old_count && old[at].sp < sp)
			at++;
		if (at < old_count && old[at].pc == pc && old[at].exact == exact &&
		    old[at].step.bits) {
			step = old[at++].step;
		} else {
			const uint64_t tag = pc ^ walk->space->salts[exact];
			struct cached_site *slot = site_cache_slot(walk->cache, tag);

			if (unlikely(slot->tag != tag || !step_shortcut(slot->step)))
				TRY(site_cache_fill(walk->cache, slot, machine, walk->space,
						    (struct place){pc, exact}, walk->error));
			step = slot->step;
		}
		frames[count] = (struct trace_frame){pc, sp, step_site(step), method, exact, step};
		if (unlikely(step_shortcut(step) <= SHORTCUT_ROOT)) {
			walk->trace->stop = UNSPOOL_STOP_ROOT;
			is_finished = step_shortcut(step) == SHORTCUT_ROOT;
			break;
		}

		uint64_t cfa = sp + step_cfa_offset(step), next;

		if (step_shortcut(step) == SHORTCUT_FROM_FP) {
			if (fp_slot && !read_word(state, word_size, &window, fp_slot, &fp))
				break;
			if (!fp_slot)
				frame_state_note_use(state, machine->fp);
			cfa += fp - sp;
		}

		const uint64_t return_slot = cfa - step_return_depth(step);

		if (unlikely(step_shortcut(step) == SHORTCUT_LEAF)) {
			next = state->registers.value[machine->link];
			if (count || cfa < sp)
				break;
			frame_state_note_use(state, machine->link);
		} else if (unlikely(cfa <= sp)) {
			break;
		} else if (!read_word(state, word_size, &window, return_slot, &next)) {
			is_finished = ends_at(walk, return_slot, sp);
			break;
		}
		fp_slot = step_fp_offset(step) ? return_slot + (uint64_t)step_fp_offset(step)
					       : fp_slot;
		pc = next & mask;
		sp = cfa;
	}
	*reached = count;
	walk->past_frame = at;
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
	const bool shows_steps =
		state->observer && (state->observer->frame || state->observer->rule);

	*reached = walk->trace->frames.count;
	if ((state->registers.known & needed) != needed || shows_steps || state->sp_is_guess ||
	    walk->vague_pc ||
	    (state->deferred & BIT(machine->fp) && !state->registers.value[machine->fp]))
		return 0;
	return machine->word_size == 8 ? step_on(walk, &first, reached, 8)
				       : step_on(walk, &first, reached, 4);
}
