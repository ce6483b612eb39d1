#include "formats/base/table.h"

#include <xxhash.h>

uint64_t hash_bytes(uint64_t hash, const void *data, size_t size)
{
	return hash_mix(hash, XXH3_64bits(data, size));
}

uint64_t hash_text(uint64_t hash, const char *text)
{
	return text ? hash_bytes(hash, text, strlen(text)) : hash_mix(hash, 0);
}

static bool grow(struct table *table)
{
	struct table bigger = {.count = table->count, .capacity = MAX(16, table->capacity * 2)};

	bigger.slots = calloc(bigger.capacity, sizeof(*bigger.slots));
	if (!bigger.slots)
		return false;
	table_for_each (slot, table)
		*table_probe(&bigger, slot->key) = *slot;
	free(table->slots);
	*table = bigger;
	return true;
}

bool table_put_number(struct table *table, uint64_t key, uint64_t number)
{
	if (table->count * 3 >= table->capacity * 2 && !grow(table))
		return false;

	struct table_slot *slot = table_probe(table, key);

	table->count += !slot->number;
	*slot = (struct table_slot){.key = key, .number = number};
	return true;
}

bool table_put(struct table *table, uint64_t key, const void *pointer)
{
	return table_put_number(table, key, (uintptr_t)pointer);
}

void *table_alloc(struct table *table, uint64_t key, size_t size)
{
	void *memory = malloc(size);

	/* By table_put's const pointer, gcc would take the memory to be read. */
	if (memory && table_put_number(table, key, (uintptr_t)memory))
		return memory;
	free(memory);
	return NULL;
}

void table_remove(struct table *table, uint64_t key)
{
	if (!table_get_number(table, key))
		return;

	size_t mask = table->capacity - 1, index = (size_t)(table_probe(table, key) - table->slots);

	table->slots[index].number = 0;
	table->count--;
	/* The rest of the run may have probed past the freed slot: place it again. */
	for (index = (index + 1) & mask; table->slots[index].number; index = (index + 1) & mask) {
		struct table_slot moved = table->slots[index];

		table->slots[index].number = 0;
		*table_probe(table, moved.key) = moved;
	}
}

void table_free(struct table *table)
{
	free(table->slots);
	*table = (struct table){0};
}

void table_free_all(struct table *table)
{
	table_for_each (slot, table)
		free(slot->pointer);
	table_free(table);
}
