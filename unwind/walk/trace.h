/* The result of a walk: addresses, before they are named. */
#ifndef UNWIND_WALK_TRACE_H
#define UNWIND_WALK_TRACE_H

#include "formats/base/vector.h"
#include "formats/types.h"

/* Enough for a core dump of a runaway recursion in a 16 MiB stack. */
#define TRACE_DEPTH_LIMIT (1 << 20)

struct trace_frame {
	uint64_t pc;
	uint8_t method; /* enum unspool_method */
	bool exact;	/* pc is to be named by itself, not as a return address */
};

struct trace {
	VECTOR(struct trace_frame) frames;
	enum unspool_stop stop;
};

#endif
