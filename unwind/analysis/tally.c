#include "unwind/analysis/tally.h"

#include "unwind/profile/own_code.h"

#define NEARNESS_PER_FRAME 0.75

static struct tally_row describe(const struct tally *tally, size_t index)
{
	const struct profile *profile = tally->profile;

	if (tally->by == TALLY_BY_THREAD) {
		const struct profile_thread *thread = &profile->threads.items[index];

		return (struct tally_row){.name = *thread->comm ? thread->comm : "[unknown]",
					  .pid = thread->pid,
					  .tid = thread->tid};
	}

	const struct profile_location *location = &profile->locations.items[index];
	struct tally_row row = {.name = location->label,
				.module = profile_module_name(profile, location)};

	if (tally->by == TALLY_BY_MODULE)
		return (struct tally_row){.name = row.module};
	if (tally->by == TALLY_BY_LINE && location->file) {
		row.file = location->file;
		row.line = location->line;
	}
	return row;
}

int tally_init(struct tally *tally, const struct profile *profile, enum tally_by by,
	       struct unspool_error *error)
{
	size_t count = by == TALLY_BY_THREAD ? profile->threads.count : profile->locations.count;

	tally->profile = profile;
	tally->by = by;
	tally->row_of = calloc(count + 1, sizeof(*tally->row_of));
	tally->is_systems = calloc(profile->locations.count + 1, sizeof(*tally->is_systems));
	if (!tally->row_of || !tally->is_systems)
		return fail_memory(error);
	for (size_t i = 0; i < profile->locations.count; i++)
		tally->is_systems[i] = location_is_systems(profile, &profile->locations.items[i]);
	for (size_t i = 0; i < count; i++) {
		struct tally_row row = describe(tally, i);

		row.key = hash_mix(hash_mix(0, row.line), (uint64_t)row.pid << 32 | row.tid);
		row.key = hash_text(hash_text(hash_text(row.key, row.name), row.module), row.file);
		if (!table_get_number(&tally->row_index, row.key) &&
		    (!vector_push(&tally->rows, row) ||
		     !table_put_number(&tally->row_index, row.key, tally->rows.count)))
			return fail_memory(error);
		tally->row_of[i] = (uint32_t)table_get_number(&tally->row_index, row.key) - 1;
	}
	return 0;
}

/* One entry of the profile, as it is being counted. */
struct tally_visit {
	struct tally *tally;
	size_t number; /* of the entry, from 1 */
	const struct profile_entry *entry;
	uint64_t value;
	const struct spread_slice *slice; /* in the place of a value; or NULL */
	bool is_second_pass;
};

static struct tally_row *row_at(const struct tally *tally, uint32_t node)
{
	return &tally->rows.items[tally->row_of[tally->profile->tree.nodes.items[node].label]];
}

/* The first pass counts the values, so that the second can tell when it comes to a rank. */
static void credit_slice(const struct tally_visit *visit, struct tally_spread *spread)
{
	if (!visit->is_second_pass) {
		spread->count += visit->slice->count;
		return;
	}
	if (2 * spread->seen < spread->count)
		spread->median = visit->slice->largest;
	if (spread->seen < spread->count - spread->count / 100)
		spread->p99 = visit->slice->largest;
	spread->max = visit->slice->largest;
	spread->seen += visit->slice->count;
}

static void credit(const struct tally_visit *visit, struct tally_row *row, bool is_self)
{
	if (is_self)
		row->amount.self += visit->value;
	if (row->last_entry != visit->number && visit->slice)
		credit_slice(visit, &row->spread);
	if (row->last_entry != visit->number)
		row->amount.total += visit->value;
	row->last_entry = visit->number;
}

static void credit_thread(const struct tally_visit *visit)
{
	credit(visit, &visit->tally->rows.items[visit->tally->row_of[visit->entry->thread]], true);
}

/* A stack that is all the system's has its innermost frame outside the kernel, or else any. */
static uint32_t own_node(const struct tally_visit *visit)
{
	const struct profile *profile = visit->tally->profile;
	const struct call_node *nodes = profile->tree.nodes.items;
	const bool is_whole = visit->entry->stop == UNSPOOL_STOP_ROOT;
	uint32_t node;

	/* A program's entry point says nothing. */
	for (node = visit->entry->node; node && (nodes[node].parent || !is_whole);
	     node = nodes[node].parent)
		if (!visit->tally->is_systems[nodes[node].label])
			return node;
	for (node = visit->entry->node; node && profile_location_at(profile, node)->kernel;)
		node = nodes[node].parent;
	return node ?: visit->entry->node;
}

static void credit_frames(const struct tally_visit *visit)
{
	const struct call_node *nodes = visit->tally->profile->tree.nodes.items;
	const uint32_t own = own_node(visit);
	double nearness = (double)visit->value;

	for (uint32_t node = visit->entry->node; node; node = nodes[node].parent) {
		struct tally_row *row = row_at(visit->tally, node);

		row->amount.own += node == own ? visit->value : 0;
		if (node <= own && !visit->tally->is_systems[nodes[node].label]) {
			row->nearness += row->last_entry == visit->number ? 0 : nearness;
			nearness = nearness < 1e-9 ? 0 : nearness * NEARNESS_PER_FRAME;
		}
		credit(visit, row, node == visit->entry->node);
	}
}

static void credit_neighbors(const struct tally_visit *visit, bool callers)
{
	struct tally *tally = visit->tally;
	const struct call_node *nodes = tally->profile->tree.nodes.items;
	const uint32_t leaf = visit->entry->node;
	bool seen = false;

	for (uint32_t node = leaf, callee = 0; node; callee = node, node = nodes[node].parent) {
		const uint32_t neighbor = callers ? nodes[node].parent : callee;

		if (!row_at(tally, node)->chosen)
			continue;
		tally->chosen.self += node == leaf ? visit->value : 0;
		tally->chosen.total += seen ? 0 : visit->value;
		seen = true;
		if (neighbor)
			credit(visit, row_at(tally, neighbor), node == leaf || neighbor == leaf);
	}
}

static void credit_callers(const struct tally_visit *visit)
{
	credit_neighbors(visit, true);
}

static void credit_callees(const struct tally_visit *visit)
{
	credit_neighbors(visit, false);
}

static void count_entries(struct tally *tally, uint32_t event,
			  void (*count)(const struct tally_visit *))
{
	const struct profile *profile = tally->profile;
	struct tally_visit visit = {.tally = tally};

	tally->samples = tally->sum = tally->unfinished = 0;
	tally->chosen = (struct tally_amount){0};
	tally->count = count;
	vector_for_each (row, &tally->rows) {
		row->amount = (struct tally_amount){0};
		row->spread = (struct tally_spread){0};
		row->nearness = 0;
		row->last_entry = 0;
	}
	vector_for_each (entry, &profile->entries) {
		if (entry->event != event)
			continue;
		visit.number++;
		visit.entry = entry;
		visit.value = profile_value(profile, entry);
		tally->samples += entry->samples;
		tally->sum += visit.value;
		tally->unfinished += entry->stop == UNSPOOL_STOP_ROOT ? 0 : visit.value;
		count(&visit);
	}
}

void tally_count(struct tally *tally, uint32_t event)
{
	count_entries(tally, event, tally->by == TALLY_BY_THREAD ? credit_thread : credit_frames);
}

void tally_count_neighbors(struct tally *tally, uint32_t event, bool callers)
{
	count_entries(tally, event, callers ? credit_callers : credit_callees);
}

bool tally_count_spread(struct tally *tally, uint32_t event, const struct spread *sorted)
{
	const struct profile *profile = tally->profile;
	struct tally_visit visit = {.tally = tally, .number = profile->entries.count};

	for (int pass = 0; pass < 2; pass++) {
		visit.is_second_pass = pass;
		vector_for_each (slice, &sorted->slices) {
			const struct profile_entry *entry = &profile->entries.items[slice->entry];

			if (entry->event != event)
				continue;
			visit.number++;
			visit.entry = entry;
			visit.slice = slice;
			tally->count(&visit);
		}
	}
	return visit.slice;
}

const struct tally_row *tally_find(const struct tally *tally, uint64_t key)
{
	uint64_t number = table_get_number(&tally->row_index, key);

	return number ? &tally->rows.items[number - 1] : NULL;
}

int tally_compare_names(const struct tally_row *a, const struct tally_row *b)
{
	return strcmp(a->name, b->name) ?: strcmp(a->module ?: "", b->module ?: "") ?:
	       COMPARE(a->line, b->line) ?: COMPARE(a->tid, b->tid) ?: COMPARE(a->key, b->key);
}

static int compare_self(const void *left, const void *right)
{
	const struct tally_row *a = left, *b = right;

	return COMPARE(b->amount.self, a->amount.self) ?: COMPARE(b->amount.total, a->amount.total) ?: tally_compare_names(a, b);
}

static int compare_total(const void *left, const void *right)
{
	const struct tally_row *a = left, *b = right;

	return COMPARE(b->amount.total, a->amount.total) ?: compare_self(a, b);
}

static int compare_own(const void *left, const void *right)
{
	const struct tally_row *a = left, *b = right;

	return COMPARE(b->amount.own, a->amount.own) ?: COMPARE(b->nearness, a->nearness) ?: compare_total(a, b);
}

/* All of the slowest call's frames tie, so those that make calls themselves come first. */
static int compare_max(const void *left, const void *right)
{
	const struct tally_row *a = left, *b = right;

	return COMPARE(!a->amount.own, !b->amount.own) ?: COMPARE(b->spread.max, a->spread.max) ?: compare_own(a, b);
}

bool tally_rank(const struct tally *tally, enum tally_order order, tally_rows *ranked)
{
	static int (*const comparers[])(const void *,
					const void *) = {[TALLY_SELF_FIRST] = compare_self,
							 [TALLY_TOTAL_FIRST] = compare_total,
							 [TALLY_OWN_FIRST] = compare_own,
							 [TALLY_MAX_FIRST] = compare_max};

	ranked->count = 0;
	vector_for_each (row, &tally->rows)
		if (row->last_entry && !vector_push(ranked, *row))
			return false;
	vector_sort(ranked, comparers[order]);
	return true;
}

void tally_free(struct tally *tally)
{
	free(tally->rows.items);
	free(tally->row_of);
	free(tally->is_systems);
	table_free(&tally->row_index);
}
