#include "unwind/analysis/growth.h"

#include "formats/recording/names.h"
#include "formats/recording/units.h"
#include "unwind/analysis/matching.h"

#include <math.h>

/* Chance passes the first once in 100 trials. Functions are many, and pass the second once in
 * 10,000. */
#define WHOLE_DEVIATIONS 2.33
#define FUNCTION_DEVIATIONS 3.72
/* A function that adds less of the whole than this is no regression. */
#define LEAST_SHARE 0.01

struct run {
	struct growth *growth;
	int side;
	const struct profile *profile;
	bool is_folded;
	const char **names; /* of its locations */
};

/* Addresses differ between builds, so what has no name goes by its module. */
static const char *name_location(struct growth *growth, struct buffer *name, const char *label)
{
	const char *offset = strstr(label, "+0x");

	name->size = 0;
	if (offset)
		buffer_printf(name, "[%.*s]", (int)(offset - label), label);
	else
		add_compiled_name(name, label);
	return buffer_text(name) ? strings_intern(&growth->strings, buffer_text(name)) : NULL;
}

static bool name_locations(struct run *run)
{
	CLEANUP(buffer_free) struct buffer name = {0};

	run->names = calloc(run->profile->locations.count + 1, sizeof(*run->names));
	for (size_t i = 0; run->names && i < run->profile->locations.count; i++) {
		run->names[i] =
			name_location(run->growth, &name, run->profile->locations.items[i].label);
		if (!run->names[i])
			return false;
	}
	return run->names;
}

/* NULL if memory ran out. The name is interned. */
static struct growth_row *row_of(struct growth *growth, uint32_t event, const char *name)
{
	uint64_t key = hash_mix(hash_mix(0, event), (uintptr_t)name);
	uint64_t number = table_get_number(&growth->row_index, key);

	if (!number &&
	    (!vector_push(&growth->rows, (struct growth_row){.name = name, .event = event}) ||
	     !table_put_number(&growth->row_index, key, growth->rows.count)))
		return NULL;
	return &growth->rows.items[(number ?: growth->rows.count) - 1];
}

/* Each recorder has its own name for CPU time. Folded stacks of one event don't name it. */
static struct growth_event *find_event(const struct growth *growth, const char *name,
				       enum unspool_unit unit, bool is_folded)
{
	vector_for_each (event, &growth->events)
		if (strcmp(event->name, name) == 0)
			return event;

	bool is_unnamed = is_folded && strcmp(name, UNTAGGED_EVENT) == 0;

	vector_for_each (event, &growth->events)
		if ((event->unit == UNSPOOL_UNIT_CPU_NS &&
		     (unit == UNSPOOL_UNIT_CPU_NS || is_unnamed)) ||
		    (is_unnamed && growth->events.count == 1))
			return event;
	return NULL;
}

static struct growth_event *event_of(struct run *run, const struct profile_entry *entry)
{
	struct growth *growth = run->growth;
	const struct profile_event *given = &run->profile->events.items[entry->event];
	/* In the folded stacks of several events, the event stands where the thread's name would.
	 */
	struct growth_event *event =
		run->is_folded ? find_event(growth, run->profile->threads.items[entry->thread].comm,
					    UNSPOOL_UNIT_EVENTS, false)
			       : NULL;

	event = event ?: find_event(growth, given->name, given->unit, run->is_folded);
	if (event)
		return event;

	struct growth_event added = {.name = strings_intern(&growth->strings, given->name),
				     .unit = given->unit};

	return added.name && vector_push(&growth->events, added)
		       ? &growth->events.items[growth->events.count - 1]
		       : NULL;
}

static double amount_of(const struct run *run, struct growth_event *event,
			const struct profile_entry *entry)
{
	if (!run->is_folded) {
		event->weight += (double)entry->weight;
		event->samples += (double)entry->samples;
		return (double)entry->weight;
	}

	double per_value = (double)unit_weight_per_value(event->unit);

	if (per_value == 0)
		per_value = event->samples > 0 ? event->weight / event->samples : 1;
	return per_value * (double)profile_value(run->profile, entry);
}

static bool add_entry(struct run *run, const struct profile_entry *entry)
{
	struct growth *growth = run->growth;
	const struct call_node *nodes = run->profile->tree.nodes.items;
	const size_t number = (size_t)(entry - run->profile->entries.items) + 1;
	struct growth_event *event = event_of(run, entry);

	if (!event)
		return false;

	const double amount = amount_of(run, event, entry);

	for (uint32_t node = entry->node;; node = nodes[node].parent) {
		const char *name = node ? run->names[nodes[node].label] : NULL;
		struct growth_row *row =
			row_of(growth, (uint32_t)(event - growth->events.items), name);

		if (!row)
			return false;
		row->self[run->side] += node == entry->node ? amount : 0;
		row->run_total += row->last_entry == number ? 0 : amount;
		row->last_entry = number;
		if (!node)
			return true;
	}
}

/* The amount that one sample stands for; or 0 where every wait or call is recorded. */
static double grain_of(const struct growth_event *event)
{
	if (event->samples == 0)
		return event->unit == UNSPOOL_UNIT_EVENTS;

	bool is_sampled = event->unit == UNSPOOL_UNIT_CPU_NS || event->unit == UNSPOOL_UNIT_BYTES ||
			  (event->unit == UNSPOOL_UNIT_EVENTS && event->weight > event->samples);

	return is_sampled ? event->weight / event->samples : 0;
}

static void close_run(struct growth *growth, int side)
{
	vector_for_each (row, &growth->rows) {
		struct growth_event *event = &growth->events.items[row->event];
		struct growth_sums *sums = &row->total[side];

		event->runs[side] += !row->name && row->last_entry;
		sums->sum += row->run_total;
		sums->squares += row->run_total * row->run_total;
		sums->sampling += row->run_total * grain_of(event);
		row->run_total = 0;
		row->last_entry = 0;
	}
	growth->runs[side]++;
}

static int add_run(struct run run, struct unspool_error *error)
{
	bool room = name_locations(&run);

	vector_for_each (entry, &run.profile->entries)
		room = room && add_entry(&run, entry);
	free(run.names);
	close_run(run.growth, run.side);
	return room ? 0 : fail_memory(error);
}

int growth_add_run(struct growth *growth, int side, const struct profile *profile,
		   struct unspool_error *error)
{
	return add_run((struct run){growth, side, profile, false, NULL}, error);
}

int growth_add_folded_run(struct growth *growth, int side, const struct profile *profile,
			  struct unspool_error *error)
{
	return add_run((struct run){growth, side, profile, true, NULL}, error);
}

/* Runs vary at least as much as sampling makes them, however alike a few happen to be. */
static double variance_of_run(const struct growth_sums *sums, double runs)
{
	double seen = runs > 1 ? (sums->squares - sums->sum * sums->sum / runs) / (runs - 1) : 0;

	return fmax(seen, sums->sampling / runs);
}

static void measure(const struct growth *growth, struct growth_row *row)
{
	double runs[SIDES], variances[SIDES], variance = 0;

	for (int side = 0; side < SIDES; side++) {
		runs[side] = (double)growth->runs[side];
		row->means[side] = row->total[side].sum / runs[side];
		variances[side] = variance_of_run(&row->total[side], runs[side]);
	}
	/* A single run is taken to vary as those of the other side do. */
	for (int side = 0; side < SIDES; side++)
		variance += fmax(variances[side],
				 runs[side] == 1 && runs[!side] > 1 ? variances[!side] : 0) /
			    runs[side];

	double change = row->means[AFTER] - row->means[BEFORE];

	row->own_growth = row->self[AFTER] / runs[AFTER] - row->self[BEFORE] / runs[BEFORE];
	row->deviations = change == 0	 ? 0
			  : variance > 0 ? change / sqrt(variance)
					 : copysign(INFINITY, change);
}

/* A function that is new may only have been renamed, and shows in its callers if it costs more. */
static bool has_regressed(const struct growth *growth, const struct growth_row *row,
			  double threshold)
{
	const struct growth_event *event = &growth->events.items[row->event];
	const struct growth_row *whole = &growth->rows.items[event->whole];
	double change = row->means[AFTER] - row->means[BEFORE];

	if (row->means[BEFORE] == 0 || !(change > row->means[BEFORE] * threshold / 100))
		return false;
	if (!row->name)
		return row->deviations > WHOLE_DEVIATIONS;
	return *row->name != '[' && row->deviations > FUNCTION_DEVIATIONS &&
	       change >= LEAST_SHARE * whole->means[BEFORE];
}

static int compare_rows(const void *left, const void *right)
{
	const struct growth_row *a = left, *b = right;

	return COMPARE(a->event, b->event) ?: COMPARE(!b->name, !a->name) ?: COMPARE(b->has_regressed, a->has_regressed) ?:
	       COMPARE(fabs(b->own_growth), fabs(a->own_growth)) ?: strcmp(a->name ?: "", b->name ?: "");
}

static void find_wholes(struct growth *growth)
{
	vector_for_each (row, &growth->rows)
		if (!row->name)
			growth->events.items[row->event].whole = (size_t)(row - growth->rows.items);
}

void growth_judge(struct growth *growth, double threshold)
{
	find_wholes(growth);
	vector_for_each (row, &growth->rows)
		measure(growth, row);
	vector_for_each (row, &growth->rows)
		row->has_regressed = has_regressed(growth, row, threshold);
	vector_sort(&growth->rows, compare_rows);
	find_wholes(growth);
}

void growth_free(struct growth *growth)
{
	free(growth->events.items);
	free(growth->rows.items);
	table_free(&growth->row_index);
	strings_free(&growth->strings);
}
