/*
 * Narrows a search among sorted addresses down to a few neighbours, with one load. The bisection of
 * a large table misses the processor's caches at most of its steps.
 */
#ifndef FORMATS_BASE_ADDRESS_INDEX_H
#define FORMATS_BASE_ADDRESS_INDEX_H

#include "formats/base/vector.h"

/* All zeroes narrows nothing. Free `counts` when done. */
struct address_index {
	uint32_t *counts; /* of the addresses before each bucket */
	size_t buckets;
	uint64_t first;
	unsigned shift;
};

/* Replaces the index. It is left empty for a short table, one that isn't sorted, or no memory. */
static inline void address_index_build(struct address_index *index, const void *table, size_t count,
				       uint64_t (*address_at)(const void *table, size_t place))
{
	free(index->counts);
	*index = (struct address_index){0};
	if (count < 256 || count > UINT32_MAX)
		return;

	struct address_index built = {.first = address_at(table, 0)};
	const uint64_t span = address_at(table, count - 1) - built.first;
	size_t filled = 0;

	while (span >> built.shift > count / 4)
		built.shift++;
	built.buckets = (span >> built.shift) + 1;
	built.counts = reallocarray(NULL, built.buckets + 1, sizeof(*built.counts));
	for (size_t i = 0; built.counts && i < count; i++) {
		const uint64_t bucket = (address_at(table, i) - built.first) >> built.shift;

		if (bucket >= built.buckets || bucket + 1 < filled) {
			free(built.counts);
			return;
		}
		while (filled <= bucket)
			built.counts[filled++] = (uint32_t)i;
	}
	if (built.counts)
		built.counts[built.buckets] = (uint32_t)count;
	*index = built;
}

/* Returns how many are certain to be at most the address, and leaves in *count how many more may
 * be. */
static inline size_t address_index_narrow(const struct address_index *index, uint64_t address,
					  size_t *count)
{
	if (!index->counts || address < index->first)
		return 0;

	const size_t bucket = MIN((address - index->first) >> index->shift, index->buckets - 1);

	*count = index->counts[bucket + 1] - index->counts[bucket];
	return index->counts[bucket];
}

#endif
