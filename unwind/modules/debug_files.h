/* Finds the files that hold what was stripped from a binary. */
#ifndef UNWIND_MODULES_DEBUG_FILES_H
#define UNWIND_MODULES_DEBUG_FILES_H

#include "unwind/modules/module.h"
#include "unwind/modules/search_path.h"

/*
 * Given the binary that a map shows, and perhaps a debug file, adds a better one and its supplement
 * if they can be found. A failure that isn't fatal says why one is lacking that might have been
 * had; the files are then still fit for use.
 */
int debug_files_find(struct search_path *search, const struct unspool_map *map,
		     struct module_files *files, struct unspool_error *error);

/* Makes a debug file's addresses those of the binary, or fails if that can't be done for certain.
 */
int debug_file_align(struct object *debug, const struct object *binary,
		     struct unspool_error *error);

/* From its .gnu_debuglink, or "". */
const char *debug_link_name(const struct object *binary);

/* For a map whose binary is missing. Leaves none if there is no separate debug file of its ID. */
int debug_files_find_alone(struct search_path *search, const struct unspool_map *map,
			   struct object *found, struct unspool_error *error);

#endif
