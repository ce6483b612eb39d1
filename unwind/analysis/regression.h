/* The statistics of `diff --absolute': tells growth from chance, given a few runs on each side. */
#ifndef UNWIND_ANALYSIS_REGRESSION_H
#define UNWIND_ANALYSIS_REGRESSION_H

#include "formats/base/common.h"

enum {
	BEFORE,
	AFTER,
	SIDES
};

/* An amount of nanoseconds, bytes or counts, over all runs. All zeroes is none. */
struct series {
	double sums[SIDES], squares[SIDES];
	double sampling[SIDES]; /* the sum of the variances that sampling alone gives */

	/* From series_measure. */
	double means[SIDES];
	double deviations; /* of the growth, from none; infinite if nothing varies */
};

/* `grain` is the amount that one sample stands for, or 0 if every wait or call is recorded. */
void series_add_run(struct series *series, int side, double amount, double grain);

/* A run that wasn't added counts as 0. */
void series_measure(struct series *series, const size_t runs[static SIDES]);

/* Of the whole itself, or a part of it, both measured. The threshold is in percent. */
bool series_has_regressed(const struct series *series, const struct series *whole,
			  double threshold);

#endif
