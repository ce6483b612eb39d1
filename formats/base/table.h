/* A hash table from 64-bit keys to nonzero numbers or pointers; all zeroes is an empty one. */
#ifndef FORMATS_BASE_TABLE_H
#define FORMATS_BASE_TABLE_H

#include "formats/base/common.h"

struct table_slot {
	uint64_t key;
	union {
		uint64_t number; /* 0 marks a free slot */
		void *pointer;
	};
};

struct table {
	struct table_slot *slots;
	size_t count, capacity;
};

/* The two halves of a 128-bit product, one laid over the other. */
static inline uint64_t folded_product(uint64_t a, uint64_t b)
{
#ifdef __SIZEOF_INT128__
	return a * b ^ (uint64_t)((__uint128_t)a * b >> 64);
#else
	uint64_t first = (a >> 32) * (uint32_t)b + ((uint64_t)(uint32_t)a * (uint32_t)b >> 32);
	uint64_t second = (uint32_t)a * (b >> 32) + (uint32_t)first;

	return a * b ^ ((a >> 32) * (b >> 32) + (first >> 32) + (second >> 32));
#endif
}

/* Folds one more value into a hash. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
	return folded_product(hash ^ value ^ 0xa0761d6478bd642f, 0x9e3779b97f4a7c15) +
	       (hash << 23 | hash >> 41);
}

uint64_t hash_bytes(uint64_t hash, const void *data, size_t size);
/* NULL hashes differently from "". */
uint64_t hash_text(uint64_t hash, const char *text);

/* The slot that holds key, or the free one where it would go. The table must have capacity. */
static inline struct table_slot *table_probe(const struct table *table, uint64_t key)
{
	size_t mask = table->capacity - 1, index = hash_mix(0, key) & mask;

	while (table->slots[index].number && table->slots[index].key != key)
		index = (index + 1) & mask;
	return &table->slots[index];
}

/* Starts to fetch the memory that a lookup of key will need. */
static inline void table_prefetch(const struct table *table, uint64_t key)
{
	if (table->count)
		__builtin_prefetch(&table->slots[hash_mix(0, key) & (table->capacity - 1)]);
}

/* 0 if absent. */
static inline uint64_t table_get_number(const struct table *table, uint64_t key)
{
	return table->count ? table_probe(table, key)->number : 0;
}

/* NULL if absent. */
static inline void *table_get(const struct table *table, uint64_t key)
{
	return table->count ? table_probe(table, key)->pointer : NULL;
}

/* Adds or replaces. False if memory ran out. */
bool table_put_number(struct table *table, uint64_t key, uint64_t number);
bool table_put(struct table *table, uint64_t key, const void *pointer);
/* Puts new, uninitialised memory under a key that is absent. NULL if memory ran out. */
void *table_alloc(struct table *table, uint64_t key, size_t size);
void table_remove(struct table *table, uint64_t key);
/* Leaves an empty table. What the values point to is the caller's. */
void table_free(struct table *table);
/* The same, but it frees what they point to. */
void table_free_all(struct table *table);

/*
 * For a table that holds places in a vector, counted from 1: gives a pointer to the key's item,
 * after pushing the last argument as that if there is none. NULL if memory ran out.
 */
#define table_find_or_push(table, key, vector, ...)                        \
	({                                                                 \
		const uint64_t pushed_key = (key);                         \
		uint64_t item_place = table_get_number(table, pushed_key); \
                                                                           \
		if (!item_place && vector_push(vector, __VA_ARGS__) &&     \
		    table_put_number(table, pushed_key, (vector)->count))  \
			item_place = (vector)->count;                      \
		item_place ? &(vector)->items[item_place - 1] : NULL;      \
	})

/* Declares `slot` as a pointer to each used slot, in no useful order. */
/* NOLINTBEGIN(bugprone-macro-parentheses): slot is a declarator */
#define table_for_each(slot, table)                                     \
	for (struct table_slot *slot = (table)->slots;                  \
	     slot && slot < (table)->slots + (table)->capacity; slot++) \
		if (slot->number)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
