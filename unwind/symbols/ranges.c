#include "unwind/symbols/ranges.h"

#define DIGIT_BITS 9
#define DIGITS (1 << DIGIT_BITS)

static void sort_by_digit(const struct range *from, struct range *to, size_t count, unsigned shift)
{
	size_t next[DIGITS + 1] = {0};

	for (size_t i = 0; i < count; i++)
		next[(from[i].start >> shift) % DIGITS + 1]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		next[digit] += next[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[next[(from[i].start >> shift) % DIGITS]++] = from[i];
}

bool ranges_sort(struct ranges *ranges)
{
	struct range *items = ranges->list.items;
	size_t count = ranges->list.count;
	uint64_t varying = 0;
	bool sorted = true;

	for (size_t i = 1; i < count; i++) {
		varying |= items[i].start ^ items[0].start;
		sorted &= items[i - 1].start <= items[i].start;
	}
	if (sorted)
		return true;

	struct range *spare = reallocarray(NULL, count, sizeof(*spare));

	if (!spare)
		return false;
	while (varying) {
		unsigned shift = __builtin_ctzll(varying);

		sort_by_digit(items, spare, count, shift);
		varying &= ~((uint64_t)(DIGITS - 1) << shift);
		ranges->list.items = spare;
		spare = items;
		items = ranges->list.items;
	}
	ranges->list.capacity = count;
	free(spare);
	return true;
}

static uint64_t start_at(const void *items, size_t place)
{
	return ((const struct range *)items)[place].start;
}

void ranges_link(struct ranges *ranges)
{
	struct range *items = ranges->list.items;

	for (size_t i = 0; i < ranges->list.count; i++) {
		uint32_t outer = (uint32_t)i;

		while (outer && items[outer - 1].end <= items[i].end)
			outer = items[outer - 1].outer;
		items[i].outer = outer;
	}
	address_index_build(&ranges->index, items, ranges->list.count, start_at);
}

const struct range *ranges_find(const struct ranges *ranges, uint64_t address)
{
	const struct range *items = ranges->list.items;
	size_t count = ranges->list.count,
	       place = address_index_narrow(&ranges->index, address, &count);

	place += count ? count_at_most(items + place, count, sizeof(*items), address) : 0;
	while (place && items[place - 1].end <= address)
		place = items[place - 1].outer;
	return place ? &items[place - 1] : NULL;
}

void ranges_free(struct ranges *ranges)
{
	free(ranges->list.items);
	free(ranges->index.counts);
	*ranges = (struct ranges){0};
}
