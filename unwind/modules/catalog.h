/*
 * The modules that a session's inputs share. The caches are bounded by starting afresh: once the
 * finder is full the catalog makes a new one, and the old one goes when its last user has let go of
 * it. All of these functions are thread-safe.
 */
#ifndef UNWIND_MODULES_CATALOG_H
#define UNWIND_MODULES_CATALOG_H

#include "unwind/modules/finder.h"

#include <stdatomic.h>

struct catalog {
	size_t cache_size;
	struct search_path search;
	_Atomic uint32_t space_count; /* numbers the address spaces that use these modules */

	pthread_mutex_t lock; /* of the next */
	struct finder *finder;
};

/* On a zeroed one. Free it after a failure too. */
int catalog_init(struct catalog *catalog, const struct unspool_options *options,
		 struct unspool_error *error);
void catalog_free(struct catalog *catalog);

/* NULL if memory ran out. */
struct finder *catalog_hold_finder(struct catalog *catalog);
void catalog_release_finder(struct catalog *catalog, struct finder *finder);

static inline bool catalog_finder_is_full(const struct catalog *catalog,
					  const struct finder *finder)
{
	return atomic_load_explicit(&finder->cached_bytes, memory_order_relaxed) >
	       catalog->cache_size;
}

#endif
