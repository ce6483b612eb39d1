#include "unwind/arch/x86/frames.h"

#include "formats/recording/maps.h"
#include "unwind/walk/guesses.h"

#define SAVED_REGISTER_LIMIT 6

/*
 * gcc builds the frame record of a realigned frame on a copy of the return address, and
 * pushes the CFA among the saved registers. Returns how far above the record's end the CFA lies.
 */
static int64_t realignment_gap(struct frame_state *state, uint64_t fp)
{
	const uint64_t word = state->machine->word_size;
	uint64_t end = fp + 2 * word, copy, cfa, original;

	if (end % (4 * word) || !memory_peek(&state->memory, fp + word, &copy))
		return 0;
	for (uint64_t pushed = 1; pushed <= SAVED_REGISTER_LIMIT; pushed++)
		if (memory_peek(&state->memory, fp - word * pushed, &cfa) &&
		    cfa - end - 1 < 4 * KIB && memory_peek(&state->memory, cfa - word, &original) &&
		    original == copy && frame_state_read_word(state, fp - word * pushed, &cfa) &&
		    frame_state_read_word(state, fp + word, &copy))
			return (int64_t)(cfa - end);
	return 0;
}

static bool holds_frame_pointer(struct frame_state *state, uint64_t address)
{
	uint64_t fp, word;

	return frame_state_register(state, state->machine->fp, &fp) &&
	       fp > address + state->machine->word_size &&
	       frame_state_read_word(state, address, &word) && word == fp;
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
	const int64_t word = state->machine->word_size;
	struct row row;

	for (int64_t offset = word; offset >= 0; offset -= word) {
		if (!holds_frame_pointer(state, frame_state_sp(state) + (uint64_t)(offset - word)))
			continue;
		row_above_return_address(state->machine, offset, &row);

		int status = walk_step_by_row(walk, &row, UNSPOOL_METHOD_FRAME_POINTER, true);

		if (status)
			return status;
	}
	return walk_stop(walk, before);
}

/*
 * It pushes three registers, makes a system call and pops them. Later kernels step over the red
 * zone before they call it, and nothing in a sample says which kind it is from.
 */
static int step_out_of_probe(struct walk *walk, uint64_t offset)
{
	static const uint8_t pushed[] = {0, 1, 1, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 2, 2, 1, 0};
	const struct machine *machine = walk->state.machine;
	union rule_storage storage[2];
	struct row row;

	if (offset >= sizeof(pushed))
		return 0;
	row_above_return_address(machine, pushed[offset] * (int64_t)machine->word_size, &row);

	const struct rule *without = rule_from_row_in(&storage[0], &row, UNSPOOL_METHOD_CODE);

	row.cfa.offset += machine->red_zone;
	row.registers[row.return_column].offset -= machine->red_zone;
	row.otherwise = without;
	return walk_step_by_rule(walk, rule_from_row_in(&storage[1], &row, UNSPOOL_METHOD_CODE),
				 true);
}

int x86_step_without_rule(struct walk *walk, bool exact)
{
	const uint64_t pc = frame_state_pc(&walk->state);
	const struct region *region = space_region(walk->space, pc);

	if (region && maps_is_probe_trampoline(&region->map))
		return step_out_of_probe(walk, pc - region->map.start);
	return (exact ? step_outside_frame(walk) : 0)
		       ?: guess_from_frame_record(walk, exact, realignment_gap);
}
