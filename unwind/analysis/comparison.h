/* What grew and what shrank between two profiles, as shares of each. */
#ifndef UNWIND_ANALYSIS_COMPARISON_H
#define UNWIND_ANALYSIS_COMPARISON_H

#include "unwind/analysis/tally.h"

/* Shares that are equal as fractions may differ by this much as doubles. */
#define SHARE_ROUNDING 1e-9

enum {
	BEFORE,
	AFTER,
	SIDES
};

struct change {
	const struct tally_row *row;
	struct tally_amount amounts[SIDES];
	double self, total;   /* growth, in percentage points */
	double first, second; /* those two in the order to sort by */
};

/* Set the first member, add to the profiles, and zero the rest. */
struct comparison {
	bool by_total; /* sort by that, and not by self */
	struct profile profiles[SIDES];
	struct tally tallies[SIDES];
	VECTOR(struct change) changes; /* of one event, the largest first */
};

/* Gives the profiles the same events and names. Nothing may be added to them afterwards. */
int comparison_prepare(struct comparison *comparison, enum tally_by by,
		       struct unspool_error *error);

/* Replaces the tallies' amounts and the changes with those of one event. */
int comparison_count(struct comparison *comparison, uint32_t event, struct unspool_error *error);

void comparison_free(struct comparison *comparison);

#endif
