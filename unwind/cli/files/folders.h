/* Finds what may be recordings under a folder. */
#ifndef UNWIND_CLI_FILES_FOLDERS_H
#define UNWIND_CLI_FILES_FOLDERS_H

#include "formats/base/arena.h"
#include "formats/base/error.h"
#include "formats/base/vector.h"

/* All zeroes is an empty one. */
struct tree {
	bool lists_unreadable; /* folders and broken links, for the caller to report */
	VECTOR(const char *) paths;
	struct arena arena;
};

/*
 * Appends, in sorted order, every file under `root` and every folder that is a recording itself,
 * without what is inside that. Hidden names, links to folders and the folder `skipped` (or NULL)
 * are passed over. If `root` isn't a folder, appends it.
 */
int tree_add(struct tree *tree, const char *root, const char *skipped, struct unspool_error *error);

/* Whether a file that isn't recognised was meant to be a recording, going by its name. */
bool is_named_as_recording(const char *path);

void tree_free(struct tree *tree);

#endif
