/* Finds the files that hold what was stripped from a binary. */
#ifndef UNWIND_MODULES_DEBUG_FILES_H
#define UNWIND_MODULES_DEBUG_FILES_H

#include "unwind/modules/module.h"
#include "unwind/modules/search_path.h"

/* Given the binary that a map shows, and perhaps a debug file, adds a better one and its supplement
 * if they can be found. */
int debug_files_find(struct search_path *search, const struct unspool_map *map,
		     struct module_files *files, struct unspool_error *error);

/* From its .gnu_debuglink, or "". */
const char *debug_link_name(const struct object *binary);

#endif
