/* The symbols that simpleperf stores of the files that its samples hit. */
#ifndef FORMATS_IN_PERF_OWN_SYMBOLS_H
#define FORMATS_IN_PERF_OWN_SYMBOLS_H

#include "formats/base/arena.h"
#include "formats/base/cursor.h"
#include "formats/base/file.h"
#include "formats/base/vector.h"
#include "formats/recording/event.h"

struct own_file {
	VECTOR(struct kernel_symbol) symbols; /* ascending */
	uint64_t type, first_address;
	uint64_t first_offset; /* of that address in the file; all ones if unknown */
	uint64_t hash;
};

/* All zeroes is none. */
struct own_symbols {
	VECTOR(struct own_file) files;
	struct table by_path;
	size_t kernel; /* its index, plus 1 */
	struct strings strings;
};

/* Takes the feature FILE, or with `is_protobuf` FILE2. What is malformed is left out. */
int own_symbols_read(struct own_symbols *own, struct cursor feature, bool is_protobuf,
		     struct unspool_error *error);

/* These give NULL if there is none. */
const struct own_file *own_symbols_file(const struct own_symbols *own, const char *path);
const struct kernel_symbol *own_symbols_in_kernel(const struct own_symbols *own, uint64_t address);

/* Makes what ATTACHMENT_NAMES holds, for a map of the file. */
int own_file_compose(const struct own_file *file, const struct unspool_map *map,
		     struct blob *content, struct unspool_error *error);

void own_symbols_free(struct own_symbols *own);

#endif
