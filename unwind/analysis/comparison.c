#include "unwind/analysis/comparison.h"

#include "unwind/analysis/matching.h"

#include <math.h>

int comparison_prepare(struct comparison *comparison, enum tally_by by, struct unspool_error *error)
{
	TRY(match_profiles(&comparison->profiles[BEFORE], &comparison->profiles[AFTER], error));
	for (int side = 0; side < SIDES; side++)
		TRY(tally_init(&comparison->tallies[side], &comparison->profiles[side], by, error));
	return 0;
}

static double growth(const struct comparison *comparison, uint64_t before, uint64_t after)
{
	double points = percent(after, comparison->tallies[AFTER].sum) -
			percent(before, comparison->tallies[BEFORE].sum);

	return fabs(points) < SHARE_ROUNDING ? 0 : points;
}

/* Either row may be NULL. */
static bool add_change(struct comparison *comparison, const struct tally_row *before,
		       const struct tally_row *after)
{
	struct change change = {.row = after ?: before};
	struct tally_amount *amounts = change.amounts;

	if (before)
		amounts[BEFORE] = before->amount;
	if (after)
		amounts[AFTER] = after->amount;
	change.self = growth(comparison, amounts[BEFORE].self, amounts[AFTER].self);
	change.total = growth(comparison, amounts[BEFORE].total, amounts[AFTER].total);
	change.first = comparison->by_total ? change.total : change.self;
	change.second = comparison->by_total ? change.self : change.total;
	return !(amounts[BEFORE].total || amounts[AFTER].total) ||
	       vector_push(&comparison->changes, change);
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return COMPARE(fabs(b->first), fabs(a->first)) ?: COMPARE(fabs(b->second), fabs(a->second)) ?: tally_compare_names(a->row, b->row);
}

int comparison_count(struct comparison *comparison, uint32_t event, struct unspool_error *error)
{
	struct tally *before = &comparison->tallies[BEFORE], *after = &comparison->tallies[AFTER];

	tally_count(before, event);
	tally_count(after, event);
	comparison->changes.count = 0;
	vector_for_each (row, &after->rows)
		if (!add_change(comparison, tally_find(before, row->key), row))
			return fail_memory(error);
	vector_for_each (row, &before->rows)
		if (!tally_find(after, row->key) && !add_change(comparison, row, NULL))
			return fail_memory(error);
	vector_sort(&comparison->changes, compare_changes);
	return 0;
}

void comparison_free(struct comparison *comparison)
{
	for (int side = 0; side < SIDES; side++) {
		tally_free(&comparison->tallies[side]);
		profile_free(&comparison->profiles[side]);
	}
	free(comparison->changes.items);
}
