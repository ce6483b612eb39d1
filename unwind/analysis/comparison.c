#include "unwind/analysis/comparison.h"

#include "formats/recording/names.h"
#include "unwind/analysis/matching.h"

#include <math.h>

/* Shares that are equal as fractions may differ by this much as doubles. */
#define SHARE_ROUNDING 1e-9
/* Chance passes the first once in 100 trials. Parts are many: the second, once in 10,000. */
#define WHOLE_DEVIATIONS 2.33
#define PART_DEVIATIONS 3.72
/* A part that adds less of the whole than this is no regression. */
#define LEAST_SHARE 0.01

/* Each recorder has its own name for CPU time. Folded stacks of one event don't name it. */
static size_t find_event(const profile_events *events, const struct profile_event *given,
			 bool is_folded)
{
	const bool is_unnamed = is_folded && strcmp(given->name, UNTAGGED_EVENT) == 0;

	for (size_t i = 0; i < events->count; i++)
		if (strcmp(events->items[i].name, given->name) == 0)
			return i;
	for (size_t i = 0; i < events->count; i++)
		if ((events->items[i].unit == UNSPOOL_UNIT_CPU_NS &&
		     (given->unit == UNSPOOL_UNIT_CPU_NS || is_unnamed)) ||
		    (is_unnamed && events->count == 1))
			return i;
	return events->count;
}

/* The weight that 1 in a folded line stands for. */
static double weight_per_value(const struct profile_event *event)
{
	if (unit_weight_per_value(event->unit))
		return (double)unit_weight_per_value(event->unit);
	return event->samples ? (double)event->weight / (double)event->samples : 1;
}

/* Makes an entry one of the comparison's events. False if memory ran out. */
static bool adopt_entry(struct comparison *comparison, const struct run *run,
			struct profile_entry *entry)
{
	const struct profile *profile = &comparison->profiles[run->side];
	const struct profile_event *given = &profile->events.items[entry->event];
	const uint64_t value = profile_value(profile, entry);
	const size_t index = find_event(&comparison->events, given, run->is_folded);

	if (!vector_cover(&comparison->events, index) ||
	    !vector_cover(&comparison->sides_of_events, index))
		return false;

	struct profile_event *event = &comparison->events.items[index];

	if (!event->name)
		*event = (struct profile_event){given->name, given->kind, given->unit, 0, 0};
	comparison->sides_of_events.items[index] |= BIT(run->side);
	entry->event = (uint32_t)index;
	if (!run->is_folded) {
		event->samples += entry->samples;
		event->weight += entry->weight;
		return true;
	}
	entry->weight = (profile_weight)roundl((long double)value * weight_per_value(event));
	entry->samples = unit_weight_per_value(event->unit) ? entry->samples : value;
	return true;
}

int comparison_end_run(struct comparison *comparison, int side, bool is_folded,
		       struct unspool_error *error)
{
	struct profile *profile = &comparison->profiles[side];
	struct run run = {side, 0, profile->entries.count, is_folded};

	vector_for_each (earlier, &comparison->runs)
		if (earlier->side == side)
			run.first_entry = earlier->end_entry;
	for (size_t i = run.first_entry; comparison->of_amounts && i < run.end_entry; i++)
		TRY_ALLOC(adopt_entry(comparison, &run, &profile->entries.items[i]), error);
	profile_close_entries(profile);
	comparison->run_counts[side]++;
	return vector_push(&comparison->runs, run) ? 0 : fail_memory(error);
}

/* Gives each profile the events that both have, and drops the entries of the others. */
static bool keep_shared_events(struct comparison *comparison)
{
	profile_events *events = &comparison->events;
	AUTO_FREE uint32_t *numbers = calloc(events->count + 1, sizeof(*numbers));
	size_t kept[SIDES] = {0};
	uint32_t count = 0;

	if (!numbers)
		return false;
	for (size_t i = 0; i < events->count; i++) {
		if (comparison->sides_of_events.items[i] == BOTH_SIDES) {
			events->items[count++] = events->items[i];
			numbers[i] = count;
		}
	}
	events->count = count;
	vector_for_each (run, &comparison->runs) {
		const struct profile_entry *entries = comparison->profiles[run->side].entries.items;
		const size_t first = kept[run->side];

		for (size_t i = run->first_entry; i < run->end_entry; i++)
			kept[run->side] += numbers[entries[i].event] != 0;
		*run = (struct run){run->side, first, kept[run->side], run->is_folded};
	}
	return profile_replace_events(&comparison->profiles[BEFORE], events, numbers) &&
	       profile_replace_events(&comparison->profiles[AFTER], events, numbers);
}

/* Beside folded stacks, a frame is only its label. */
static void keep_only_labels(struct profile *profile)
{
	vector_for_each (location, &profile->locations) {
		profile->modules.items[location->module].path = "";
		*location = (struct profile_location){.label = location->label,
						      .module = location->module};
	}
}

int comparison_prepare(struct comparison *comparison, enum tally_by by, struct unspool_error *error)
{
	const bool has_folded = comparison->runs.items[comparison->runs.count - 1].is_folded;
	struct profile *profiles = comparison->profiles;

	if (comparison->of_amounts && !keep_shared_events(comparison))
		return fail_memory(error);
	/* Any baseline may be folded, and the verdict must not depend on that. */
	if (comparison->of_amounts && by == TALLY_BY_FUNCTION)
		by = TALLY_BY_NAME;
	TRY(match_profiles(&profiles[BEFORE], &profiles[AFTER], by == TALLY_BY_NAME || has_folded,
			   error));
	for (int side = 0; side < SIDES; side++) {
		if (has_folded)
			keep_only_labels(&profiles[side]);
		TRY(tally_init(&comparison->tallies[side], &profiles[side], by, error));
	}
	return 0;
}

/* The amount that one sample stands for; or 0 where every wait or call is recorded. */
static double grain_of(const struct profile_event *event)
{
	if (!event->samples)
		return event->unit == UNSPOOL_UNIT_EVENTS;

	const bool is_sampled =
		event->unit == UNSPOOL_UNIT_CPU_NS || event->unit == UNSPOOL_UNIT_BYTES ||
		(event->unit == UNSPOOL_UNIT_EVENTS && event->weight > event->samples);

	return is_sampled ? (double)event->weight / (double)event->samples : 0;
}

/* `grain` is as by grain_of. */
static void series_add_run(struct series *series, int side, double amount, double grain)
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

/* A run that wasn't added counts as 0. */
static void series_measure(struct series *series, const size_t runs[static SIDES])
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

/*
 * Of the whole itself, or a part of it, both measured. A function that is new may only have been
 * renamed, and shows in its callers if it costs more.
 */
static bool series_has_regressed(const struct series *series, const struct series *whole,
				 double threshold)
{
	const double change = series->means[AFTER] - series->means[BEFORE];

	if (series->means[BEFORE] == 0 || !(change > series->means[BEFORE] * threshold / 100))
		return false;
	if (series == whole)
		return series->deviations > WHOLE_DEVIATIONS;
	return series->deviations > PART_DEVIATIONS && change >= LEAST_SHARE * whole->means[BEFORE];
}

/* `seen` has the sums of the recordings up to this one, and `places` each row's change plus 1. */
static bool count_run(struct comparison *comparison, const struct run *run, uint32_t event,
		      struct profile_event *seen, struct table *places)
{
	struct tally *tally = &comparison->tallies[run->side];
	const double sign = run->side == AFTER ? 1 : -1;
	double scale = 1;

	if (comparison->of_amounts) {
		const struct profile_event *all = &comparison->events.items[event];

		tally->first_entry = run->first_entry;
		tally->end_entry = run->end_entry;
		tally->counts_weights = !run->is_folded && all->weight <= UINT64_MAX;
		scale = tally->counts_weights ? 1 : weight_per_value(all);
		seen->unit = all->unit;
	}
	tally_count(tally, event);
	if (!run->is_folded) {
		seen->samples += tally->samples;
		seen->weight += (profile_weight)tally->sum * (uint64_t)scale;
	}
	series_add_run(&comparison->whole.totals, run->side, scale * (double)tally->sum,
		       grain_of(seen));
	vector_for_each (row, &tally->rows) {
		if (!(comparison->of_amounts ? row->last_entry : row->amount.total))
			continue;

		struct change *change = table_find_or_push(places, row->key, &comparison->changes,
							   (struct change){0});

		if (!change)
			return false;
		change->row = row;
		change->amounts[run->side] = row->amount;
		change->self += sign * scale * (double)row->amount.self *
				(double)comparison->run_counts[!run->side];
		series_add_run(&change->totals, run->side, scale * (double)row->amount.total,
			       grain_of(seen));
	}
	return true;
}

bool comparison_exceeds(const struct comparison *comparison, double points)
{
	return points > comparison->threshold + SHARE_ROUNDING;
}

static double growth_of_share(const struct comparison *comparison, uint64_t before, uint64_t after)
{
	double points = percent(after, comparison->tallies[AFTER].sum) -
			percent(before, comparison->tallies[BEFORE].sum);

	return fabs(points) < SHARE_ROUNDING ? 0 : points;
}

static void judge_share(const struct comparison *comparison, struct change *change)
{
	const struct tally_amount *amounts = change->amounts;

	change->self = growth_of_share(comparison, amounts[BEFORE].self, amounts[AFTER].self);
	change->total = growth_of_share(comparison, amounts[BEFORE].total, amounts[AFTER].total);
	change->first = comparison->by_total ? change->total : change->self;
	change->second = comparison->by_total ? change->self : change->total;
	change->is_past_threshold =
		comparison_exceeds(comparison, fmax(change->self, change->total));
}

/* Code without a name may be different code on each side. */
static void judge_amount(const struct comparison *comparison, struct change *change)
{
	const enum tally_by by = comparison->tallies[AFTER].by;
	const size_t *runs = comparison->run_counts;
	const bool is_nameless = change->row && *change->row->name == '[' &&
				 (by == TALLY_BY_NAME || by == TALLY_BY_LINE);

	series_measure(&change->totals, runs);
	change->self /= (double)runs[BEFORE] * (double)runs[AFTER];
	change->is_past_threshold =
		!is_nameless && series_has_regressed(&change->totals, &comparison->whole.totals,
						     comparison->threshold);
	change->first = change->is_past_threshold;
	change->second = change->self;
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return COMPARE(fabs(b->first), fabs(a->first)) ?: COMPARE(fabs(b->second), fabs(a->second)) ?: tally_compare_names(a->row, b->row);
}

int comparison_count(struct comparison *comparison, uint32_t event, struct unspool_error *error)
{
	CLEANUP(table_free) struct table places = {0};
	struct profile_event seen = {0};

	comparison->changes.count = 0;
	comparison->whole = (struct change){0};
	vector_for_each (run, &comparison->runs)
		TRY_ALLOC(count_run(comparison, run, event, &seen, &places), error);
	if (comparison->of_amounts)
		judge_amount(comparison, &comparison->whole);
	vector_for_each (change, &comparison->changes)
		(comparison->of_amounts ? judge_amount : judge_share)(comparison, change);
	vector_sort(&comparison->changes, compare_changes);
	return 0;
}

void comparison_free(struct comparison *comparison)
{
	for (int side = 0; side < SIDES; side++) {
		tally_free(&comparison->tallies[side]);
		profile_free(&comparison->profiles[side]);
	}
	free(comparison->runs.items);
	free(comparison->events.items);
	free(comparison->sides_of_events.items);
	free(comparison->changes.items);
}
