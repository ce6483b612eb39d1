/*
 * What a tar or zip file holds, with the archives inside it opened too. Names are only looked up,
 * so one with ".." or a link leads nowhere but to another member. Once opened a bundle never
 * changes, and threads can share it.
 */
#ifndef FORMATS_IN_BUNDLE_H
#define FORMATS_IN_BUNDLE_H

#include "formats/base/arena.h"
#include "formats/base/vector.h"
#include "formats/in/layer.h"
#include "formats/recording/event.h"

#define BUNDLE_HEAD_SIZE 32

/* A place in the archive of some number. */
struct bundle_place {
	size_t archive;
	size_t position; /* among its entries */
};

struct bundle_archive {
	int fd; /* of itself or of the input, maybe compressed; -1 if it is reached by its place */
	struct bundle_place place;
};

struct bundle_member {
	const char *name;   /* without "." and ".."; an inner archive counts as a folder */
	const char *target; /* the name that a link stands for; NULL for a file */
	struct bundle_place place;

	/* Of the content, under any compression. */
	uint8_t head[BUNDLE_HEAD_SIZE];
	size_t head_size;
	bool is_archive;

	/* Of a sound program, library or debug file; otherwise all zeroes. */
	struct unspool_id id;
	uint64_t fingerprint;
	bool has_code, has_symbols, has_dwarf;
};

/* All zeroes is an empty one. */
struct bundle {
	const char *name;
	uint64_t packed_size;
	VECTOR(struct bundle_archive) archives;
	VECTOR(struct bundle_member) members;
	struct table by_name; /* from a hash to an index plus 1 */
	size_t module_count;
	struct arena arena;
};

/*
 * `input` is a file or a pipe that is being copied, and the top of `layers` an archive in it. Only
 * modules are unpacked whole. Faults in the data are left in the unpacking.
 */
int bundle_open(struct bundle *bundle, struct layers *input, struct layers *layers,
		struct unspool_error *error);
/* Leaves the bundle empty unless the path is that of an archive, compressed or not. */
int bundle_open_path(struct bundle *bundle, const char *path, struct unspool_error *error);
void bundle_free(struct bundle *bundle);

/* The file at a name in a folder ("" for the top), with links followed; or NULL. */
const struct bundle_member *bundle_find(const struct bundle *bundle, const char *folder,
					const char *name);

/* By its ID, and by the end of its path only if the map has no ID. NULL if there is none. */
const struct bundle_member *bundle_find_binary(const struct bundle *bundle,
					       const struct unspool_map *map);
/* The file of a build that is likeliest to have its names and lines, or NULL. */
const struct bundle_member *bundle_find_debug_file(const struct bundle *bundle,
						   const struct unspool_id *id);

/* Fills empty layers, so that the top is a member's content, under any compression. */
int bundle_reach(const struct bundle *bundle, struct bundle_place place, struct layers *layers,
		 struct unspool_error *error);
/* Returns the descriptor of that content. */
int bundle_extract(const struct bundle *bundle, const struct bundle_member *member,
		   struct unspool_error *error);
/* A sound module as memory, which the caller frees. */
int bundle_load(const struct bundle *bundle, const struct bundle_member *member,
		struct blob *content, struct unspool_error *error);

#endif
