#include "unwind/modules/catalog.h"

#define DEFAULT_CACHE_SIZE (256 * MIB)
/* Each keeps a few mappings, of which Linux allows a process 65,530. */
#define MODULE_LIMIT 4096

int catalog_init(struct catalog *catalog, const struct unspool_options *options,
		 struct unspool_error *error)
{
	catalog->cache_size = options->cache_size ?: DEFAULT_CACHE_SIZE;
	pthread_mutex_init(&catalog->lock, NULL);
	return search_path_init(&catalog->search, options, error);
}

static void let_go(struct finder *finder)
{
	if (finder && --finder->holders == 0)
		finder_free(finder);
}

void catalog_free(struct catalog *catalog)
{
	let_go(catalog->finder);
	search_path_free(&catalog->search);
	pthread_mutex_destroy(&catalog->lock);
}

static bool is_worn_out(const struct catalog *catalog, const struct finder *finder)
{
	return catalog_finder_is_full(catalog, finder) || finder->module_count > MODULE_LIMIT ||
	       finder->module_bytes > 4 * catalog->cache_size;
}

struct finder *catalog_hold_finder(struct catalog *catalog)
{
	LOCK(&catalog->lock);
	if (!catalog->finder || is_worn_out(catalog, catalog->finder)) {
		let_go(catalog->finder);
		catalog->finder = finder_new(&catalog->search);
	}
	if (catalog->finder)
		catalog->finder->holders++;
	return catalog->finder;
}

void catalog_release_finder(struct catalog *catalog, struct finder *finder)
{
	LOCK(&catalog->lock);
	let_go(finder);
}
