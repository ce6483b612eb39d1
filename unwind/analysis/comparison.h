/*
 * What grew and what shrank between two sides, as shares of each or as amounts. A side is a
 * profile, and a run is a stretch of its entries. Shares are of one run a side.
 *
 *	for (each run, recordings first)
 *		add its samples to comparison.profiles[side], and call comparison_end_run;
 *	TRY(comparison_prepare(&comparison, by, error));
 *	for (each event of either profile)
 *		call comparison_count, and read the changes;
 */
#ifndef UNWIND_ANALYSIS_COMPARISON_H
#define UNWIND_ANALYSIS_COMPARISON_H

#include "unwind/analysis/tally.h"

enum {
	BEFORE,
	AFTER,
	SIDES
};

#define BOTH_SIDES (BIT(BEFORE) | BIT(AFTER))

/* An amount of nanoseconds, bytes or counts, over all runs. All zeroes is none. */
struct series {
	double sums[SIDES], squares[SIDES];
	double sampling[SIDES]; /* the sum of the variances that sampling alone gives */

	double means[SIDES];
	double deviations; /* of the growth, from none; infinite if nothing varies */
};

struct change {
	const struct tally_row *row;
	/* Growth in percentage points. For amounts, self is that of the mean, and total is 0. */
	double self, total;
	double first, second; /* those two in the order to sort by */
	bool is_past_threshold;

	struct tally_amount amounts[SIDES]; /* for shares */
	struct series totals;		    /* for amounts */
};

struct run {
	int side;
	size_t first_entry, end_entry;
	bool is_folded;
};

/* Set the first three members, and zero the rest. */
struct comparison {
	bool of_amounts;
	bool by_total;	  /* sort shares by that, and not by self */
	double threshold; /* in points of a share, or percent of an amount; or infinite */

	struct profile profiles[SIDES];
	VECTOR(struct run) runs;
	size_t run_counts[SIDES];
	/* For amounts: those of all runs, with the recordings' sums, and a bit for each side. */
	profile_events events;
	VECTOR(unsigned) sides_of_events;

	struct tally tallies[SIDES];
	VECTOR(struct change) changes; /* of one event: regressions of amounts, then the largest */
	struct change whole;	       /* of that event, for amounts; it has no row */
};

/* Folded stacks have no units and no rate, and are taken to have those of the recordings. */
int comparison_end_run(struct comparison *comparison, int side, bool is_folded,
		       struct unspool_error *error);

/* Gives the profiles the same events and names. Nothing may be added to them afterwards. */
int comparison_prepare(struct comparison *comparison, enum tally_by by,
		       struct unspool_error *error);

/* Replaces the tallies' amounts and the changes with those of one event. */
int comparison_count(struct comparison *comparison, uint32_t event, struct unspool_error *error);

/* Whether a share's growth is past the threshold. */
bool comparison_exceeds(const struct comparison *comparison, double points);

void comparison_free(struct comparison *comparison);

#endif
