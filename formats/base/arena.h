/* Memory that is freed all at once; all zeroes is an empty arena. NULL means memory ran out. */
#ifndef FORMATS_BASE_ARENA_H
#define FORMATS_BASE_ARENA_H

#include "formats/base/table.h"

struct arena {
	struct arena_slab *slab;
	size_t used;  /* of the newest slab */
	size_t total; /* bytes held */
};

/* Uninitialised and 8-byte aligned. */
void *arena_alloc(struct arena *arena, size_t size);
void *arena_copy(struct arena *arena, const void *data, size_t size);
/* Copies size bytes and adds a NUL. */
char *arena_text(struct arena *arena, const char *text, size_t size);
void arena_free(struct arena *arena);

/* One copy of each distinct string, so that equal strings are equal pointers. */
struct strings {
	struct arena arena;
	struct table copies;
};

const char *strings_intern(struct strings *strings, const char *text);
void strings_free(struct strings *strings);

#endif
