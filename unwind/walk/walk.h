/* The native engine: from a sample's registers and memory to its trace. */
#ifndef UNWIND_WALK_WALK_H
#define UNWIND_WALK_WALK_H

#include "unwind/rules/frame_state.h"
#include "unwind/walk/site_cache.h"
#include "unwind/walk/trace.h"

/* Replaces the trace's native frames. The observer may be NULL. Fails only if the machine does; a
 * short stack is a result. */
int walk_sample(struct site_cache *cache, const struct space *space,
		const struct unspool_sample *sample, const struct walk_observer *observer,
		struct trace *trace, struct unspool_error *error);

#endif
