/* Takes stacks to a sink: one by one, or added up, as its format wants them. */
#ifndef UNWIND_ANALYSIS_FEED_H
#define UNWIND_ANALYSIS_FEED_H

#include "formats/out/sink.h"
#include "unwind/analysis/view.h"

/* Set up the sink and the view, and zero the rest. */
struct feed {
	struct sink sink;
	struct view view;
	struct profile profile;
	struct timeline timeline;
};

int feed_begin(struct feed *feed, struct unspool_error *error);
int feed_add(struct feed *feed, const struct unspool_stack *stack, struct unspool_error *error);
int feed_finish(struct feed *feed, struct unspool_error *error);
void feed_free(struct feed *feed);

#endif
