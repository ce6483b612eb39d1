#include "unwind/runtimes/jit/jit_table.h"

/* A JVM announces code from another thread, when it may be running already. */
#define ANNOUNCEMENT_DELAY_NS NS_PER_SECOND
#define COVER_LIMIT 64

int jit_table_add(struct jit_table *table, struct jit_code code, struct unspool_error *error)
{
	size_t count = table->codes.count;

	if (code.end <= code.start || count == JIT_CODE_LIMIT)
		return 0;
	if (count)
		code.time_ns = MAX(code.time_ns, table->codes.items[count - 1].time_ns);
	code.key = hash_text(0, code.name);
	return vector_push(&table->codes, code) ? 0 : fail_memory(error);
}

static bool collect_edges(struct jit_table *table)
{
	size_t count = 0;

	vector_for_each (code, &table->codes)
		if (!vector_push(&table->edges, code->start) ||
		    !vector_push(&table->edges, code->end))
			return false;
	vector_sort(&table->edges, compare_leading_u64);
	vector_for_each (edge, &table->edges)
		if (!count || *edge != table->edges.items[count - 1])
			table->edges.items[count++] = *edge;
	table->edges.count = count;
	return true;
}

/* Leaf 0 is for the addresses below every edge, and the last for those above. */
static size_t leaf_count(const struct jit_table *table)
{
	return table->edges.count + 1;
}

static size_t leaf_node(const struct jit_table *table, uint64_t address)
{
	return leaf_count(table) +
	       count_at_most(table->edges.items, table->edges.count, sizeof(uint64_t), address);
}

/* The fewest nodes that make up a code's range. Returns how many. */
static size_t cover(const struct jit_table *table, const struct jit_code *code,
		    size_t nodes[COVER_LIMIT])
{
	size_t low = leaf_node(table, code->start), high = leaf_node(table, code->end), count = 0;

	for (; low < high; low /= 2, high /= 2) {
		if (low % 2)
			nodes[count++] = low++;
		if (high % 2)
			nodes[count++] = --high;
	}
	return count;
}

int jit_table_index(struct jit_table *table, struct unspool_error *error)
{
	size_t nodes[COVER_LIMIT];

	if (!collect_edges(table))
		return fail_memory(error);

	size_t node_count = 2 * leaf_count(table);
	uint32_t *starts = table->node_starts = calloc(node_count + 1, sizeof(*starts));

	if (!starts)
		return fail_memory(error);
	vector_for_each (code, &table->codes)
		for (size_t i = cover(table, code, nodes); i--;)
			starts[nodes[i]]++;
	for (size_t node = 0; node < node_count; node++)
		starts[node + 1] += starts[node];
	table->members = calloc((size_t)starts[node_count] + 1, sizeof(*table->members));
	if (!table->members)
		return fail_memory(error);
	for (size_t index = table->codes.count; index--;)
		for (size_t i = cover(table, &table->codes.items[index], nodes); i--;)
			table->members[--starts[nodes[i]]] = (uint32_t)index;
	return 0;
}

/* The place in a node's list of the first code that is newer than the time. */
static size_t first_newer(const struct jit_table *table, size_t node, uint64_t time_ns)
{
	size_t low = table->node_starts[node], high = table->node_starts[node + 1];

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (table->codes.items[table->members[middle]].time_ns <= time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct jit_code *jit_table_find(const struct jit_table *table, uint64_t address,
				      uint64_t time_ns)
{
	const struct jit_code *codes = table->codes.items;
	size_t known = 0, next = SIZE_MAX; /* `known` is an index plus one */

	if (!table->codes.count)
		return NULL;
	for (size_t node = leaf_node(table, address); node; node /= 2) {
		size_t place = first_newer(table, node, time_ns ?: UINT64_MAX);

		if (place > table->node_starts[node])
			known = MAX(known, (size_t)table->members[place - 1] + 1);
		if (place < table->node_starts[node + 1])
			next = MIN(next, table->members[place]);
	}
	if (known && codes[known - 1].name)
		return &codes[known - 1];
	if (next != SIZE_MAX && codes[next].name &&
	    codes[next].time_ns - time_ns <= ANNOUNCEMENT_DELAY_NS)
		return &codes[next];
	return NULL;
}

const struct jit_line *jit_table_line(const struct jit_table *table, const struct jit_code *code,
				      uint64_t address)
{
	if (!code->line_count)
		return NULL;

	const struct jit_line *lines = table->lines.items + code->first_line;
	size_t count =
		count_at_most(lines, code->line_count, sizeof(*lines), address - code->start);

	return count ? &lines[count - 1] : NULL;
}

void jit_table_free(struct jit_table *table)
{
	free(table->codes.items);
	free(table->lines.items);
	free(table->edges.items);
	free(table->node_starts);
	free(table->members);
	strings_free(&table->strings);
	*table = (struct jit_table){0};
}
