#include "formats/recording/units.h"

#include <inttypes.h>
#include <stdio.h>

const char *unit_value_name(enum unspool_unit unit)
{
	if (unit_lasts(unit))
		return "microseconds";
	return unit == UNSPOOL_UNIT_BYTES    ? "bytes"
	       : unit == UNSPOOL_UNIT_AMOUNT ? "units"
					     : "samples";
}

const char *unit_weight_name(enum unspool_unit unit)
{
	if (unit_is_time(unit))
		return "nanoseconds";
	return unit == UNSPOOL_UNIT_BYTES ? "bytes" : "count";
}

const char *unit_state_name(enum unspool_unit unit)
{
	if (unit == UNSPOOL_UNIT_CALL_NS)
		return "in calls";
	return unit == UNSPOOL_UNIT_RUNNABLE_NS ? "runnable" : "blocked";
}

static struct quantity_text scaled(double number, double step, const char *const names[static 4])
{
	struct quantity_text result;
	size_t steps = 0;

	for (; steps < 3 && number >= 999.5; steps++)
		number /= step;

	int decimals = !steps || number >= 99.95 ? 0 : number >= 9.995 ? 1 : 2;

	snprintf(result.text, sizeof(result.text), "%.*f %s", decimals, number, names[steps]);
	return result;
}

struct quantity_text duration_text(double ns)
{
	return scaled(ns, 1000, (const char *const[]){"ns", "us", "ms", "s"});
}

struct quantity_text value_text(enum unspool_unit unit, uint64_t value)
{
	struct quantity_text result;

	if (unit_lasts(unit) && value)
		return duration_text(1000 * (double)value);
	if (unit == UNSPOOL_UNIT_BYTES && value)
		return scaled((double)value, KIB, (const char *const[]){"B", "KiB", "MiB", "GiB"});
	snprintf(result.text, sizeof(result.text), "%" PRIu64, value);
	return result;
}
