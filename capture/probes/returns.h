/*
 * Plans the probes that see calls end. A function's own returns are probed. Where it leaves by a
 * tail call, so are those of the callee, and the places that calls of the function return to.
 */
#ifndef CAPTURE_PROBES_RETURNS_H
#define CAPTURE_PROBES_RETURNS_H

#include "capture/probes/plan.h"

/* For every timed entry and allocator that the plan has. */
int plan_add_returns(struct probe_plan *plan, struct unspool_error *error);

/* Adds the place at an address in a process, unless the layer has it or it can't be probed. */
int plan_add_return_site(struct probe_plan *plan, struct probe_set *set, uint32_t pid,
			 uint64_t address, struct unspool_error *error);

/* For a function with an exit that has no probe. */
static inline void probe_give_up_exits(struct planned_probe *entry)
{
	entry->wire.roles |= WIRE_JUMPS | WIRE_IS_UNFOLLOWED;
	entry->wire.roles &= ~(WIRE_COMPUTED | WIRE_LOOPS);
}

#endif
