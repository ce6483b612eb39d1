/* Shows some of the frames of each stack. */
#ifndef UNWIND_ANALYSIS_VIEW_H
#define UNWIND_ANALYSIS_VIEW_H

#include "formats/base/error.h"
#include "formats/base/vector.h"

enum view_frames {
	VIEW_DEFAULT, /* as the first of the next two for sums, and the second for single stacks */
	VIEW_MIXED,   /* without an interpreter's machinery, where there are interpreted frames */
	VIEW_ALL,
	VIEW_RUNTIME,
	VIEW_NATIVE,
};

struct view_options {
	enum view_frames frames;
};

/* Set the first member, and zero the rest. */
struct view {
	struct view_options options;
	struct unspool_stack stack;
	VECTOR(struct unspool_frame) frames;
	VECTOR(size_t) origins; /* their indexes in the whole stack */
};

/* Replaces *stack, if need be, with one that is valid until the next call. */
int view_apply(struct view *view, bool for_sums, const struct unspool_stack **stack,
	       struct unspool_error *error);

void view_free(struct view *view);

#endif
