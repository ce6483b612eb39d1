#include "unwind/walk/guesses.h"

#define SCAN_LIMIT (64 * KIB)

/* The link register then points outside it, and not where the current frame record does. */
int guess_is_leaf(struct walk *walk)
{
	struct frame_state state = walk->state;
	struct whereabouts here, there;
	struct symbol function;
	uint64_t link, fp, saved;

	if (!frame_state_register(&state, state.machine->link, &link))
		return 0;
	link &= state.address_mask;
	if (frame_state_register(&state, state.machine->fp, &fp) &&
	    frame_state_read_word(&state, fp + state.machine->record_end - state.machine->word_size,
				  &saved) &&
	    (saved & state.address_mask) == link)
		return 0;
	TRY(space_locate(walk->space, (struct place){frame_state_pc(&state), true}, &here,
			 walk->error));
	TRY(space_locate(walk->space, (struct place){link, false}, &there, walk->error));
	if (here.region != there.region)
		return there.region && (here.finding || there.finding);
	return here.module && symtab_find(here.module->symtab, here.place.address, &function) &&
	       place_instruction(there.place) - function.start >= function.end - function.start;
}

int guess_from_entry(struct walk *walk)
{
	enum unspool_stop before = walk->state.failure;
	struct row row;

	row_at_entry(walk->state.machine, &row);
	return walk_step_by_row(walk, &row, UNSPOOL_METHOD_FRAME_POINTER, true)
		       ?: walk_stop(walk, before);
}

int guess_from_frame_record(struct walk *walk, bool exact, record_gap *gap)
{
	struct frame_state *state = &walk->state;
	const struct machine *machine = state->machine;
	enum unspool_stop before = state->failure;
	uint64_t fp;
	struct row row;

	if (!frame_state_register(state, machine->fp, &fp) || fp % machine->word_size ||
	    fp < NULL_PAGES)
		return walk_stop(walk, state->failure == UNSPOOL_STOP_STACK_CUT ? state->failure
										: before);
	/* Just below SP is the dead part of this stack; far below may be another stack. */
	if (frame_state_sp(state) - fp - 1 < 4 * KIB)
		return walk_stop(walk, before);
	row_at_frame_record(machine, &row);

	int64_t above = gap ? gap(state, fp) : 0;

	row.cfa.offset += above;
	row.registers[machine->fp].offset -= above;

	int status = walk_step_by_row(walk, &row, UNSPOOL_METHOD_FRAME_POINTER, exact);

	/* A register that wasn't a frame pointer after all says nothing about the dump. */
	if (status == 0 &&
	    (state->failure != UNSPOOL_STOP_STACK_CUT || fp - frame_state_sp(state) > 8 * MIB))
		return walk_stop(walk, before);
	return status;
}

int guess_in_generated_code(struct walk *walk, bool exact)
{
	return space_is_generated(walk->space, frame_state_pc(&walk->state))
		       ? guess_from_frame_record(walk, exact, NULL)
		       : 0;
}

int guess_by_scanning(struct walk *walk)
{
	struct frame_state *state = &walk->state;
	enum unspool_stop before = state->failure;
	uint64_t sp = frame_state_sp(state), word;
	struct row row;

	for (int64_t offset = 0; offset < (int64_t)SCAN_LIMIT;
	     offset += state->machine->word_size) {
		if (!memory_peek(&state->memory, sp + (uint64_t)offset, &word))
			continue;

		int found = walk_is_return_address(walk, word & state->address_mask, true);

		TRY(found);
		if (found) {
			row_above_return_address(state->machine, offset, &row);
			return walk_step_by_row(walk, &row, UNSPOOL_METHOD_SCAN, false)
				       ?: walk_stop(walk, before);
		}
	}
	return 0;
}
