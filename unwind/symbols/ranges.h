/* Address ranges that may nest or overlap, each with a number; all zeroes is an empty set. */
#ifndef UNWIND_SYMBOLS_RANGES_H
#define UNWIND_SYMBOLS_RANGES_H

#include "formats/base/address_index.h"

struct range {
	uint64_t start, end;
	uint32_t value;
	uint32_t outer; /* 1 + the index of the nearest earlier range that ends later, or 0 */
};

struct ranges {
	VECTOR(struct range) list;
	struct address_index index;
};

/* False if memory ran out. */
static inline bool ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, size_t value)
{
	return vector_push(&ranges->list, (struct range){start, end, (uint32_t)value, 0});
}

/* By start, keeping the order of equals. False if memory ran out. */
bool ranges_sort(struct ranges *ranges);
/* Prepares sorted ranges for ranges_find. */
void ranges_link(struct ranges *ranges);
/* Of the ranges that hold the address, the last in sorted order, or NULL. */
const struct range *ranges_find(const struct ranges *ranges, uint64_t address);
void ranges_free(struct ranges *ranges);

#endif
