/*
 * How the durations or amounts of single samples are spread, for each entry of a profile. Values
 * within 1% of each other share a slice, so the size doesn't follow the number of samples.
 */
#ifndef UNWIND_ANALYSIS_SPREAD_H
#define UNWIND_ANALYSIS_SPREAD_H

#include "formats/base/table.h"
#include "formats/base/vector.h"

struct spread_slice {
	uint64_t largest, count;
	uint32_t entry;
};

/* All zeroes is an empty one. */
struct spread {
	VECTOR(struct spread_slice) slices;
	struct table index;
};

/* False if memory ran out. */
bool spread_add(struct spread *spread, uint32_t entry, uint64_t value);

/* Puts the smallest first. Nothing may be added afterwards. */
void spread_sort(struct spread *spread);

void spread_free(struct spread *spread);

#endif
