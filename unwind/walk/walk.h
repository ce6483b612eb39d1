/* The native engine: from a sample's registers and memory to its trace. */
#ifndef UNWIND_WALK_WALK_H
#define UNWIND_WALK_WALK_H

#include "unwind/rules/frame_state.h"
#include "unwind/walk/rule_cache.h"
#include "unwind/walk/trace.h"

/* One thread's. Set the first member, and zero the rest. */
struct walker {
	bool scans; /* as for UNSPOOL_SCAN */
	struct rule_cache rules;
};

/* Replaces the trace's native frames. The observer may be NULL. Fails only if the machine does; a
 * short stack is a result. */
int walk_sample(struct walker *walker, const struct space *space,
		const struct unspool_sample *sample, const struct walk_observer *observer,
		struct trace *trace, struct unspool_error *error);

#endif
