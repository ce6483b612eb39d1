/* What the weights of samples measure, and how their sums are counted and shown. */
#ifndef FORMATS_RECORDING_UNITS_H
#define FORMATS_RECORDING_UNITS_H

#include "formats/base/common.h"
#include "formats/types.h"

#define UNIT_LAST UNSPOOL_UNIT_AMOUNT

/* Whether a sample stands for a stretch of time: as long as its weight, up to its own time. */
static inline bool unit_lasts(enum unspool_unit unit)
{
	return unit == UNSPOOL_UNIT_BLOCKED_NS || unit == UNSPOOL_UNIT_RUNNABLE_NS ||
	       unit == UNSPOOL_UNIT_CALL_NS;
}

static inline bool unit_is_time(enum unspool_unit unit)
{
	return unit == UNSPOOL_UNIT_CPU_NS || unit_lasts(unit);
}

/* How much weight a sum counts as 1; or 0 if it counts samples. */
static inline uint64_t unit_weight_per_value(enum unspool_unit unit)
{
	return unit_lasts(unit) ? 1000 : unit == UNSPOOL_UNIT_BYTES || unit == UNSPOOL_UNIT_AMOUNT;
}

/* What a weight counts: "nanoseconds", "bytes" or "count". */
const char *unit_weight_name(enum unspool_unit unit);

/* What a sum counts: "samples", "microseconds", "bytes" or "units". */
const char *unit_value_name(enum unspool_unit unit);

/* What a thread was, for a unit that lasts: such as "blocked". */
const char *unit_state_name(enum unspool_unit unit);

struct quantity_text {
	char text[32];
};

/* Three or four digits and a unit, as in "1.25 ms". */
struct quantity_text duration_text(double ns);

/* A sum for people to read: times and sizes with units, and anything else exactly. */
struct quantity_text value_text(enum unspool_unit unit, uint64_t value);

#endif
