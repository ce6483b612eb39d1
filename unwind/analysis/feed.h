/* Takes stacks to a sink: one by one, or added up, as its format wants them. */
#ifndef UNWIND_ANALYSIS_FEED_H
#define UNWIND_ANALYSIS_FEED_H

#include "unwind/analysis/view.h"
#include "unwind/sinks/sink.h"
#include "unwind/unspool.h"

/* Set up the first group of members, and zero the rest. */
struct feed {
	struct sink sink;
	struct view view;
	struct unspool_input *input; /* whose last stack is the one that is added; or NULL */
	bool shows_variables, shows_registers;

	struct profile profile;
	struct timeline timeline;
};

int feed_begin(struct feed *feed, struct unspool_error *error);
int feed_add(struct feed *feed, const struct unspool_stack *stack, struct unspool_error *error);
/* After the last stack of each input. */
int feed_end_input(struct feed *feed, struct unspool_error *error);
int feed_finish(struct feed *feed, struct unspool_error *error);
void feed_free(struct feed *feed);

#endif
