/* Finds the module behind a map, and never takes another build for it.  */
#ifndef UNWIND_MODULES_FINDER_H
#define UNWIND_MODULES_FINDER_H

#include "formats/in/reader.h"
#include "unwind/modules/module.h"
#include "unwind/modules/search_path.h"

/* Finds the files that hold what was stripped from a binary. */

/*
 * Given the binary that a map shows, and perhaps a debug file, adds a better one and its supplement
 * if they can be found. A failure that isn't fatal says why one is lacking that might have been
 * had; the files are then still fit for use.
 */
int debug_files_find(struct search_path *search, const struct unspool_map *map,
		     struct module_files *files, struct unspool_error *error);

/* Makes a debug file's addresses those of the binary, or fails if that isn't certain. */
int debug_file_align(struct object *debug, const struct object *binary,
		     struct unspool_error *error);

/* From its .gnu_debuglink, or "". */
const char *debug_link_name(const struct object *binary);

/* For a map whose binary is missing. Leaves none if there is no separate debug file of its ID. */
int debug_files_find_alone(struct search_path *search, const struct unspool_map *map,
			   struct object *found, struct unspool_error *error);

/* The outcome of a search. It lives as long as the finder. */
struct finding {
	struct unspool_module report; /* without path, id and stacks_stopped */
	struct module *module;	      /* if found */
	struct module *namer;	      /* that; or else one that has only its names; or NULL */
	uint64_t elf_offset;	      /* where the module lies in the mapped file */
	uint64_t offset_to_address;   /* add to an offset in the mapped file */
};

struct finder {
	uint64_t number; /* unique among those of a search path */
	size_t holders;	 /* for its owner to count; starts at 1 */
	_Atomic size_t module_count, module_bytes, cached_bytes;

	struct search_path *search; /* whose lock guards the rest */
	struct table findings;	    /* by what was asked */
	struct table modules;	    /* by the fingerprints of their files */
	struct arena arena;
};

/* NULL if memory ran out. */
struct finder *finder_new(struct search_path *search);
void finder_free(struct finder *finder);

/* Equal for maps that show the same part of the same file, and so lead to the same finding. */
uint64_t finder_map_key(const struct unspool_map *map);

/* The reader, which may be NULL, is asked first. Not finding is no failure. Thread-safe. */
int finder_find(struct finder *finder, const struct reader *reader, const struct unspool_map *map,
		const struct finding **finding, struct unspool_error *error);

#endif
