/*
 * What a tar or zip file holds, with the archives inside it opened too. Names are only looked up,
 * so one with ".." or a link leads nowhere but to another member. Once opened a bundle never
 * changes, and threads can share it.
 */
#ifndef FORMATS_IN_BUNDLE_H
#define FORMATS_IN_BUNDLE_H

#include "formats/base/arena.h"
#include "formats/base/vector.h"
#include "formats/in/unpack.h"
#include "formats/recording/event.h"

#define BUNDLE_HEAD_SIZE 32

struct bundle_member {
	const char *name;   /* without "." and ".."; an inner archive counts as a folder */
	const char *target; /* the name that a link stands for; NULL for a file */
	int archive;	    /* the descriptor of the one that holds it */
	size_t position;    /* among that one's entries */
	bool damaged;

	/* Of the content, under any compression. */
	uint8_t head[BUNDLE_HEAD_SIZE];
	size_t head_size;

	/* Of a sound program, library or debug file; otherwise all zeroes. */
	struct unspool_id id;
	uint64_t fingerprint;
	bool has_code, has_symbols, has_dwarf;
};

/* All zeroes is an empty one. */
struct bundle {
	const char *name;
	uint64_t allowance;
	VECTOR(int) archives;
	VECTOR(struct bundle_member) members;
	struct table by_name; /* from a hash to an index plus 1 */
	size_t module_count;
	struct arena arena;
};

/* Takes an archive that is no longer compressed. Faults in its data are left in `unpacking`. */
int bundle_open(struct bundle *bundle, struct unpacking *unpacking, int fd,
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

/* Returns the descriptor of a member's content, under any compression. */
int bundle_extract(const struct bundle *bundle, const struct bundle_member *member,
		   struct unspool_error *error);
/* The same as memory, which the caller frees. */
int bundle_load(const struct bundle *bundle, const struct bundle_member *member,
		struct blob *content, struct unspool_error *error);

#endif
