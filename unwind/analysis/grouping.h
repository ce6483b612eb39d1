/* Names each sample after something other than its frames, for a table to go by. */
#ifndef UNWIND_ANALYSIS_GROUPING_H
#define UNWIND_ANALYSIS_GROUPING_H

#include "formats/base/arena.h"
#include "formats/base/buffer.h"
#include "unwind/unspool.h"

enum grouping_kind {
	GROUPING_NONE,
	GROUPING_PROCESS,
	GROUPING_ARGUMENT,
	GROUPING_STRING,
	GROUPING_RETURNED,
};

/* Set the first two members, and zero the rest. */
struct grouping {
	enum grouping_kind kind;
	unsigned argument; /* counted from 1; for a string, 0 is the first that there is */
	struct buffer name;
	struct table processes; /* pid -> its name */
	struct strings strings;
};

/* Valid until the next call; NULL if memory ran out. */
const char *grouping_name(struct grouping *grouping, const struct unspool_stack *stack);

void grouping_free(struct grouping *grouping);

#endif
