/* Compares the amounts that functions account for in two sets of runs, and tells growth from
 * chance. */
#ifndef UNWIND_ANALYSIS_GROWTH_H
#define UNWIND_ANALYSIS_GROWTH_H

#include "unwind/analysis/comparison.h"

/* Over the runs of one side, in nanoseconds, bytes or counts. */
struct growth_sums {
	double sum, squares;
	double sampling; /* the sum of the variances that sampling alone gives */
};

struct growth_row {
	const char *name; /* NULL for the whole event */
	uint32_t event;
	struct growth_sums total[SIDES];
	double self[SIDES];

	/* Of the run that is being added. */
	double run_total;
	size_t last_entry;

	/* From growth_judge. */
	double means[SIDES], own_growth;
	double deviations; /* of the growth, from none; infinite if nothing varies */
	bool has_regressed;
};

struct growth_event {
	const char *name;
	enum unspool_unit unit;
	size_t runs[SIDES];
	size_t whole;		/* its row */
	double weight, samples; /* of the runs that were recordings */
};

/* All zeroes is an empty one. */
struct growth {
	size_t runs[SIDES];
	VECTOR(struct growth_event) events;
	VECTOR(struct growth_row) rows;
	struct table row_index;
	struct strings strings;
};

int growth_add_run(struct growth *growth, int side, const struct profile *profile,
		   struct unspool_error *error);

/*
 * Folded stacks have no units and no rate, and so are taken to have those of the recordings, which
 * must all have been added.
 */
int growth_add_folded_run(struct growth *growth, int side, const struct profile *profile,
			  struct unspool_error *error);

/*
 * Fills in the verdicts for a threshold in percent, and sorts the rows: by event, its whole first,
 * then those that regressed, then by how much their own code changed. Nothing may be added
 * afterwards.
 */
void growth_judge(struct growth *growth, double threshold);

void growth_free(struct growth *growth);

#endif
