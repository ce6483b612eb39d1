#include "unwind/walk/ends.h"

/* More arguments than this don't fit in what the kernel allows them. */
#define ARGUMENT_LIMIT MIB

bool walk_start(struct frame_state *state, const struct unspool_sample *sample,
		const struct space *space)
{
	if (!frame_state_init(state, sample, space_highest_address(space)))
		return false;

	uint64_t *pc = &state->registers.value[state->machine->pc];

	*pc = walk_strip_pc(space, *pc, state->address_mask);
	return true;
}

bool walk_is_count(const struct space *space, uint64_t address)
{
	return address < 4 * KIB && !space_region(space, address);
}

bool walk_is_at_start(const struct space *space, struct frame_state *state, uint64_t pc,
		      uint64_t caller_pc, uint64_t caller_sp)
{
	const struct region *from = space_region(space, caller_pc);
	uint64_t count = caller_pc;

	if (state->machine->call_push)
		return !from && count - 1 < ARGUMENT_LIMIT;
	/* The link register holds what the dynamic loader left in it. */
	return from != space_region(space, pc) && frame_state_read_word(state, caller_sp, &count) &&
	       count - 1 < ARGUMENT_LIMIT;
}
