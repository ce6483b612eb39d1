#include "unwind/rules/frame_state.h"

/* A longer run of absent bytes is not a hole in one stack, but the space between two. */
#define LARGEST_HOLE MIB

bool frame_state_init(struct frame_state *state, const struct unspool_sample *sample,
		      uint64_t highest_map)
{
	const struct machine *machine = machine_of_sample(sample);

	if (sample->registers.layout == UNSPOOL_REGISTERS_NONE)
		return frame_state_fail(state, UNSPOOL_STOP_NO_USER_STACK);
	if (!machine)
		return frame_state_fail(state, UNSPOOL_STOP_UNSUPPORTED_ABI);
	state->machine = machine;
	state->observer = NULL;
	state->deferred = state->deduced = 0;
	state->original = UINT64_MAX;
	state->sp_is_guess = false;
	state->load_bias = 0;
	registers_decode(machine, sample, &state->registers);
	if (!(state->registers.known & BIT(machine->pc)))
		return frame_state_fail(state, UNSPOOL_STOP_NO_USER_STACK);
	state->memory = (struct memory){
		.spans = sample->spans,
		.count = sample->span_count,
		.word_size = machine->word_size,
		.cut = sample->flags & UNSPOOL_SAMPLE_STACK_CUT,
	};

	uint64_t sp = (state->registers.known & BIT(machine->sp))
			      ? state->registers.value[machine->sp]
			      : 0;

	state->memory.base = (sample->flags & UNSPOOL_SAMPLE_SP_RELATIVE) ? sp : 0;
	state->address_mask = machine->address_mask
				      ? machine->address_mask(sample, MAX(sp, highest_map))
				      : UINT64_MAX;
	return true;
}

static size_t spans_up_to(const struct memory *memory, uint64_t address)
{
	if (address < memory->base)
		return 0;
	return count_at_most(memory->spans, memory->count, sizeof(*memory->spans),
			     address - memory->base);
}

struct unspool_span memory_span_at(const struct memory *memory, uint64_t address)
{
	size_t count = spans_up_to(memory, address);
	struct unspool_span span = count ? memory->spans[count - 1] : (struct unspool_span){0};

	span.address += memory->base;
	return address - span.address < span.size ? span : (struct unspool_span){0};
}

static enum unspool_stop reason_for_absence(const struct memory *memory, uint64_t address)
{
	size_t count = spans_up_to(memory, address);
	bool in_hole = count < memory->count &&
		       memory->spans[count].address + memory->base - address <= LARGEST_HOLE;

	return memory->cut && count && !in_hole ? UNSPOOL_STOP_STACK_CUT
						: UNSPOOL_STOP_MEMORY_MISSING;
}

/* Returns how many of the bytes are there. */
static size_t copy_out(const struct memory *memory, uint64_t address, size_t size, uint64_t *value)
{
	size_t done = 0;

	*value = 0;
	while (done < size) {
		struct unspool_span span = memory_span_at(memory, address + done);
		uint64_t into = address + done - span.address;

		if (!span.size)
			break;

		size_t piece = MIN(size - done, span.size - into);

		memcpy((uint8_t *)value + done, (const uint8_t *)span.data + into, piece);
		done += piece;
	}
	return done;
}

bool memory_peek(const struct memory *memory, uint64_t address, uint64_t *word)
{
	return copy_out(memory, address, memory->word_size, word) == memory->word_size;
}

bool frame_state_read(struct frame_state *state, uint64_t address, size_t size, uint64_t *value)
{
	const struct walk_observer *observer = state->observer;
	size_t done = copy_out(&state->memory, address, size, value);

	if (observer && observer->read)
		observer->read(observer->context, address, size, done == size ? value : NULL);
	return done == size ||
	       frame_state_fail(state, reason_for_absence(&state->memory, address + done));
}

/* The rule is then sound, and it is the sample that falls short. */
static bool is_unrecorded(const struct frame_state *state, uint64_t number)
{
	const struct machine *machine = state->machine;

	return number < REGISTER_COUNT &&
	       (state->original & (machine->callee_saved | machine_link_bit(machine)) &
		BIT(number));
}

bool frame_state_register(struct frame_state *state, uint64_t number, uint64_t *value)
{
	if (number >= REGISTER_COUNT || !(state->registers.known & BIT(number)))
		return frame_state_fail(state, is_unrecorded(state, number)
						       ? UNSPOOL_STOP_MEMORY_MISSING
						       : UNSPOOL_STOP_BAD_RULE);
	if (state->deferred & BIT(number))
		return frame_state_read_word(state, state->registers.value[number], value);
	frame_state_note_use(state, (uint8_t)number);
	*value = state->registers.value[number];
	return true;
}
