/* Where a stack starts and ends, on which every engine must agree. */
#ifndef UNWIND_WALK_ENDS_H
#define UNWIND_WALK_ENDS_H

#include "unwind/rules/frame_state.h"
#include "unwind/space/space.h"

/*
 * A failed pointer-authentication check jumps to an address with spoiled upper bits. Returns the pc
 * without them if that is in code; a wild pointer is left as it is.
 */
static inline uint64_t walk_strip_pc(const struct space *space, uint64_t pc, uint64_t mask)
{
	return unlikely(pc & ~mask) && space_region(space, pc & mask) ? pc & mask : pc;
}

/* As frame_state_init, and strips the pc. */
bool walk_start(struct frame_state *state, const struct unspool_sample *sample,
		const struct space *space);

/* Whether a supposed return address is a small number, where no code is. */
bool walk_is_count(const struct space *space, uint64_t address);

/*
 * After a step from `pc` in a program's entry function: whether it led to the stack as the kernel
 * made it, and not to a caller.
 */
bool walk_is_at_start(const struct space *space, struct frame_state *state, uint64_t pc,
		      uint64_t caller_pc, uint64_t caller_sp);

#endif
