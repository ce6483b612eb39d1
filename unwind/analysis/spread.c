#include "unwind/analysis/spread.h"

#define SIGNIFICANT_BITS 8

static uint32_t bucket_of(uint64_t value)
{
	unsigned dropped = (unsigned)MAX(64 - __builtin_clzll(value | 1) - SIGNIFICANT_BITS, 0);

	return dropped << SIGNIFICANT_BITS | (uint32_t)(value >> dropped);
}

bool spread_add(struct spread *spread, uint32_t entry, uint64_t value)
{
	uint64_t key = (uint64_t)entry << 32 | bucket_of(value);
	uint64_t number = table_get_number(&spread->index, key);

	if (!number)
		return vector_push(&spread->slices, (struct spread_slice){value, 1, entry}) &&
		       table_put_number(&spread->index, key, spread->slices.count);

	struct spread_slice *slice = &spread->slices.items[number - 1];

	slice->largest = MAX(slice->largest, value);
	slice->count++;
	return true;
}

void spread_sort(struct spread *spread)
{
	vector_sort(&spread->slices, compare_leading_u64);
}

void spread_free(struct spread *spread)
{
	free(spread->slices.items);
	table_free(&spread->index);
}
