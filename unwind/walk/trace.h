/* The result of a walk: addresses, before they are named. */
#ifndef UNWIND_WALK_TRACE_H
#define UNWIND_WALK_TRACE_H

#include "formats/base/vector.h"
#include "formats/runtimes/recipe_run.h"
#include "unwind/rules/frame_state.h"
#include "unwind/space/sites.h"

/* Enough for a core dump of a runaway recursion in a 16 MiB stack. */
#define TRACE_DEPTH_LIMIT (1 << 20)

struct trace_frame {
	uint64_t pc;
	uint64_t sp;	/* 0 if unknown; the frame's memory ends at its caller's */
	uint32_t site;	/* 0 where the walk did not need it */
	uint8_t method; /* enum unspool_method */
	bool exact;	/* pc is to be named by itself, not as a return address */
};

/* A frame that a runtime has made, complete but for its pc. */
struct added_frame {
	size_t native; /* the index of a native frame; their count for none */
	struct unspool_frame frame;
};

/* The lists are innermost first. */
struct trace {
	VECTOR(struct trace_frame) frames;
	const struct sites *sites;
	VECTOR(struct added_frame) added; /* each goes just before the native frame that runs it */
	VECTOR(struct added_frame) renamed; /* each takes its native frame's place */
	enum unspool_stop stop;
	struct unspool_chain chain;	/* that the added frames came from */
	struct chain_store chain_store; /* for one that the sample didn't bring */
};

/* For runtimes, which get a trace once all of its frames have sites. */
static inline const struct unspool_frame *trace_named(const struct trace *trace, size_t index)
{
	return &sites_at(trace->sites, trace->frames.items[index].site)->frame;
}

/* The frame that a state is in, having been found by a method. */
static inline struct trace_frame trace_frame_at(const struct frame_state *state,
						enum unspool_method method)
{
	bool has_sp = state->registers.known & BIT(state->machine->sp);

	return (struct trace_frame){.pc = frame_state_pc(state),
				    .sp = has_sp ? frame_state_sp(state) : 0,
				    .method = method,
				    .exact = method == UNSPOOL_METHOD_REGS ||
					     method == UNSPOOL_METHOD_SIGNAL};
}

#endif
