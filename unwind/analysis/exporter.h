/* Takes stacks to a sink: one by one, or added up, as its format wants them. */
#ifndef UNWIND_ANALYSIS_EXPORTER_H
#define UNWIND_ANALYSIS_EXPORTER_H

#include "unwind/analysis/view.h"
#include "unwind/profile/profile.h"
#include "unwind/sinks/sink.h"
#include "unwind/unspool.h"

/* Set up the first group of members, and zero the rest. */
struct exporter {
	struct sink sink;
	struct view view;
	bool shows_variables, shows_registers;

	struct profile profile;
	struct timeline timeline;
};

int exporter_begin(struct exporter *exporter, struct unspool_error *error);
int exporter_add(struct exporter *exporter, const struct unspool_stack *stack,
		 struct unspool_error *error);
/* After the last stack of each input. */
int exporter_end_input(struct exporter *exporter, struct unspool_input *input,
		       struct unspool_error *error);
int exporter_finish(struct exporter *exporter, struct unspool_error *error);
void exporter_free(struct exporter *exporter);

/* Adds an input that has been read to its end to the profile's sources and notes. */
int add_source(struct profile *profile, struct unspool_input *input, struct unspool_error *error);

#endif
