/* Growing arrays of any type; all zeroes is an empty one. Free `items` when done. */
#ifndef FORMATS_BASE_VECTOR_H
#define FORMATS_BASE_VECTOR_H

#include "formats/base/common.h"

/* `items` comes first, so AUTO_FREE works on a vector. */
#define VECTOR(type)                    \
	struct {                        \
		typeof(type) *items;    \
		size_t count, capacity; \
	}

/* Makes room for `wanted` items in all. False if memory ran out. */
#define vector_reserve(vector, wanted)     \
	((wanted) <= (vector)->capacity || \
	 vector_grow(&(vector)->items, &(vector)->capacity, (wanted), sizeof(*(vector)->items)))

/* Appends a value, which may be a compound literal. False if memory ran out. */
#define vector_push(vector, ...)                        \
	(vector_reserve(vector, (vector)->count + 1) && \
	 ((vector)->items[(vector)->count] = (__VA_ARGS__), (vector)->count++, true))

/* Appends zeroes until it has the index, which is read once. False if memory ran out. */
#define vector_cover(vector, index)                                            \
	vector_extend(&(vector)->items, &(vector)->count, &(vector)->capacity, \
		      (size_t)(index) + 1, sizeof(*(vector)->items))

#define vector_sort(vector, compare)                                                          \
	((vector)->count > 1                                                                  \
		 ? qsort((vector)->items, (vector)->count, sizeof(*(vector)->items), compare) \
		 : (void)0)

/* As count_at_most, for items that are sorted by the uint64_t that each starts with. */
#define vector_rank(vector, key) \
	count_at_most((vector)->items, (vector)->count, sizeof(*(vector)->items), key)

/* The last of those items, which is the one that may contain key; or NULL. */
#define vector_floor(vector, key)                                     \
	({                                                            \
		const size_t floor_rank = vector_rank(vector, key);   \
		floor_rank ? &(vector)->items[floor_rank - 1] : NULL; \
	})

/* Declares `item` as a pointer to each element in turn. */
/* NOLINTBEGIN(bugprone-macro-parentheses): item is a declarator */
#define vector_for_each(item, vector)                          \
	for (typeof(*(vector)->items) *item = (vector)->items; \
	     item && item < (vector)->items + (vector)->count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline bool vector_grow(void *items_pointer, size_t *capacity, size_t wanted,
			       size_t item_size)
{
	size_t count = MAX(wanted, *capacity * 2 + 8);
	void *items;

	memcpy(&items, items_pointer, sizeof(items));
	items = reallocarray(items, count, item_size);
	if (!items)
		return false;
	memcpy(items_pointer, &items, sizeof(items));
	*capacity = count;
	return true;
}

static inline bool vector_extend(void *items_pointer, size_t *count, size_t *capacity,
				 size_t wanted, size_t item_size)
{
	uint8_t *items;

	if (wanted <= *count)
		return true;
	if (wanted > *capacity && !vector_grow(items_pointer, capacity, wanted, item_size))
		return false;
	memcpy(&items, items_pointer, sizeof(items));
	memset(items + *count * item_size, 0, (wanted - *count) * item_size);
	*count = wanted;
	return true;
}

/* For sorting pointers to strings. */
static inline int compare_texts(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

#endif
