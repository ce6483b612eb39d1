/* The summaries of several inputs as one, which outlives them. */
#ifndef UNWIND_ANALYSIS_JOINT_SUMMARY_H
#define UNWIND_ANALYSIS_JOINT_SUMMARY_H

#include "formats/base/arena.h"
#include "formats/base/vector.h"
#include "unwind/unspool.h"

/* All zeroes is an empty one. */
struct joint_summary {
	/* Without warnings or stops. Where texts differ they are all listed, and numbers are 0. */
	struct unspool_summary summary;
	size_t input_count;

	VECTOR(struct unspool_module *) modules;
	struct table seen; /* by hash: a module, or any pointer for a text that is listed */
	struct strings strings;
	struct arena arena;
};

/* False if memory ran out. */
bool joint_summary_add(struct joint_summary *joint, const struct unspool_summary *summary);

void joint_summary_free(struct joint_summary *joint);

#endif
