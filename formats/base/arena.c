#include "formats/base/arena.h"

struct arena_slab {
	struct arena_slab *previous;
	size_t size;
	uint8_t bytes[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
	if (size > SIZE_MAX / 4)
		return NULL;
	size = roundup(size, 8);
	if (!arena->slab || size > arena->slab->size - arena->used) {
		size_t slab_size = MAX(size, MIN(arena->total + KIB, 256 * KIB));
		struct arena_slab *slab = malloc(sizeof(*slab) + slab_size);

		if (!slab)
			return NULL;
		slab->previous = arena->slab;
		slab->size = slab_size;
		*arena = (struct arena){.slab = slab, .total = arena->total + slab_size};
	}
	arena->used += size;
	return arena->slab->bytes + arena->used - size;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
	void *copy = arena_alloc(arena, size);

	return copy && size ? memcpy(copy, data, size) : copy;
}

char *arena_text(struct arena *arena, const char *text, size_t size)
{
	char *copy = arena_alloc(arena, size + 1);

	if (!copy)
		return NULL;
	copy[size] = 0;
	return memcpy(copy, text, size);
}

void arena_free(struct arena *arena)
{
	while (arena->slab) {
		struct arena_slab *previous = arena->slab->previous;

		free(arena->slab);
		arena->slab = previous;
	}
	*arena = (struct arena){0};
}

const char *strings_intern(struct strings *strings, const char *text)
{
	size_t size = strlen(text);
	uint64_t key = hash_bytes(0, text, size);
	const char *copy;

	for (; (copy = table_get(&strings->copies, key)); key++)
		if (strcmp(copy, text) == 0)
			return copy;
	copy = arena_text(&strings->arena, text, size);
	return copy && table_put(&strings->copies, key, copy) ? copy : NULL;
}

void strings_free(struct strings *strings)
{
	arena_free(&strings->arena);
	table_free(&strings->copies);
}
