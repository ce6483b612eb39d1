#include "unwind/analysis/regression.h"

#include <math.h>

/* Chance passes the first once in 100 trials. Parts are many, and pass the second once in 10,000.
 */
#define WHOLE_DEVIATIONS 2.33
#define PART_DEVIATIONS 3.72
/* A part that adds less of the whole than this is no regression. */
#define LEAST_SHARE 0.01

void series_add_run(struct series *series, int side, double amount, double grain)
{
	series->sums[side] += amount;
	series->squares[side] += amount * amount;
	series->sampling[side] += amount * grain;
}

/* Runs vary at least as much as sampling makes them, however alike a few happen to be. */
static double variance_of_run(const struct series *series, int side, double runs)
{
	const double sum = series->sums[side];
	const double seen = runs > 1 ? (series->squares[side] - sum * sum / runs) / (runs - 1) : 0;

	return fmax(seen, series->sampling[side] / runs);
}

void series_measure(struct series *series, const size_t runs[static SIDES])
{
	double variances[SIDES], variance = 0;

	for (int side = 0; side < SIDES; side++) {
		series->means[side] = series->sums[side] / (double)runs[side];
		variances[side] = variance_of_run(series, side, (double)runs[side]);
	}
	/* A single run is taken to vary as those of the other side do. */
	for (int side = 0; side < SIDES; side++)
		variance += fmax(variances[side],
				 runs[side] == 1 && runs[!side] > 1 ? variances[!side] : 0) /
			    (double)runs[side];

	const double change = series->means[AFTER] - series->means[BEFORE];

	series->deviations = change == 0    ? 0
			     : variance > 0 ? change / sqrt(variance)
					    : copysign(INFINITY, change);
}

/* A function that is new may only have been renamed, and shows in its callers if it costs more. */
bool series_has_regressed(const struct series *series, const struct series *whole, double threshold)
{
	const double change = series->means[AFTER] - series->means[BEFORE];

	if (series->means[BEFORE] == 0 || !(change > series->means[BEFORE] * threshold / 100))
		return false;
	if (series == whole)
		return series->deviations > WHOLE_DEVIATIONS;
	return series->deviations > PART_DEVIATIONS && change >= LEAST_SHARE * whole->means[BEFORE];
}
