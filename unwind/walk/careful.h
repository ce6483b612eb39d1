/* The careful walk: every register, every kind of rule, and guesses where there is none. */
#ifndef UNWIND_WALK_CAREFUL_H
#define UNWIND_WALK_CAREFUL_H

#include "unwind/rules/frame_state.h"
#include "unwind/walk/rule_cache.h"
#include "unwind/walk/trace.h"

struct walk {
	struct rule_cache *cache;
	const struct space *space;
	const struct unspool_sample *sample;
	struct frame_state state;
	struct trace *trace;
	bool in_entry;	   /* the last frame is that of its program's entry function */
	unsigned switches; /* steps so far that didn't lead up the stack */
	struct unspool_error *error;
};

static inline struct trace_frame walk_first_frame(const struct frame_state *state)
{
	return (struct trace_frame){state->registers.value[state->arch->pc], UNSPOOL_METHOD_REGS,
				    true};
}

/* Replaces the trace, starting from a fresh state. */
int walk_carefully(struct walk *walk);

#endif
