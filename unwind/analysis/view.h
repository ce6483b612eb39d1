/* Shows some of the frames of each stack, and may give it another weight. */
#ifndef UNWIND_ANALYSIS_VIEW_H
#define UNWIND_ANALYSIS_VIEW_H

#include "formats/base/error.h"
#include "unwind/analysis/patterns.h"

enum view_frames {
	VIEW_DEFAULT, /* as the first of the next two for sums, and the second for single stacks */
	VIEW_MIXED,   /* without an interpreter's machinery, where there are interpreted frames */
	VIEW_ALL,
	VIEW_RUNTIME,
	VIEW_NATIVE,
};

enum view_weight {
	VIEW_OWN_WEIGHT,
	VIEW_DURATION,
	VIEW_ARGUMENT,
};

struct view_options {
	enum view_frames frames;
	bool no_kernel;
	struct patterns hidden;
	enum view_weight weight;
	unsigned argument; /* counted from 1 */
	uint64_t stamp;	   /* of all but the first, as they were given; 0 for none */
};

/* Set the first member, and zero the rest. */
struct view {
	struct view_options options; /* a copy, which owns nothing */
	struct unspool_sample sample;
	struct unspool_stack stack;
	VECTOR(struct unspool_frame) frames;
	VECTOR(size_t) origins; /* their indexes in the whole stack */
	bool has_origins;	/* the last stack was made of those frames */
	struct table verdicts;
};

/* False for a sample that lacks what it is to be weighted by, which must be left out. */
bool view_can_weigh(const struct view_options *options, const struct unspool_sample *sample);

/* Replaces *stack, if need be, with one that is valid until the next call. */
int view_apply(struct view *view, bool for_sums, const struct unspool_stack **stack,
	       struct unspool_error *error);

void view_free(struct view *view);

#endif
