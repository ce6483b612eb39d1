/* Build IDs and content hashes. */
#ifndef FORMATS_BASE_ID_H
#define FORMATS_BASE_ID_H

#include "formats/base/error.h"

struct id_text {
	char text[2 * sizeof(((struct unspool_id *)0)->bytes) + 1];
};

/* A longer build ID than the type can hold is known by its start. */
struct unspool_id id_from_bytes(const void *bytes, size_t size);
struct unspool_id id_of_content(const void *content, size_t size);
/* The same for a part of a file, which takes no memory however large it is. */
int id_of_file(int fd, const char *name, uint64_t offset, uint64_t size, struct unspool_id *id,
	       struct unspool_error *error);

/* Trailing zeroes don't count: perf pads short build IDs to 20 bytes. */
bool id_equal(const struct unspool_id *a, const struct unspool_id *b);
/* Without perf's padding. */
struct unspool_id id_unpadded(const struct unspool_id *id);
/* Consistent with id_equal. */
uint64_t id_hash(const struct unspool_id *id);

/* Lower-case hexadecimal, so it is safe in a file name. */
struct id_text id_text(const struct unspool_id *id);

#endif
