#include "unwind/space/sites.h"

#include "formats/base/pool.h"

#include <time.h>

#define SITE_LIMIT ((1U << SITE_BITS) - 1)

uint32_t sites_find(struct sites *sites, uint64_t key)
{
	LOCK(&sites->lock);
	return (uint32_t)table_get_number(&sites->by_key, key);
}

static int append(struct sites *sites, uint64_t key, const struct site *site,
		  struct unspool_error *error)
{
	const uint32_t number = sites->count + 1, place = number + (1U << FIRST_BLOCK_BITS);
	const unsigned top = 31 - (unsigned)__builtin_clz(place);
	struct site **block = &sites->blocks[top - FIRST_BLOCK_BITS];

	if (number > SITE_LIMIT)
		return fail(error,
			    "the stacks under way have over %u distinct frames; use fewer threads",
			    SITE_LIMIT);
	if (!*block)
		*block = malloc(sizeof(*site) << top);
	TRY_ALLOC(*block && table_put_number(&sites->by_key, key, number), error);
	memcpy(sites_at(sites, number), site, sizeof(*site));
	if (site->frame.machinery)
		sites->have_machinery = true;
	atomic_store_explicit(&sites->count, number, memory_order_relaxed);
	return (int)number;
}

int sites_add(struct sites *sites, uint64_t key, const struct site *site,
	      struct unspool_error *error)
{
	LOCK(&sites->lock);
	return (int)table_get_number(&sites->by_key, key) ?: append(sites, key, site, error);
}

const void *sites_keep(struct sites *sites, const void *data, size_t size)
{
	LOCK(&sites->lock);
	return arena_copy(&sites->arena, data, size);
}

/* Half of the numbers are left for the stacks that are under way. */
bool sites_are_full(const struct sites *sites, size_t room)
{
	const size_t each = sizeof(struct site) + 2 * sizeof(struct table_slot);

	return atomic_load_explicit(&sites->count, memory_order_relaxed) >
	       MIN(room / each, SITE_LIMIT / 2);
}

/* No two sets are in one place at one time, whatever their sessions. */
void sites_renew(struct sites *sites)
{
	const uint64_t place = hash_mix(hash_mix(0, sites->numbering), (uintptr_t)sites);
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	sites_free(sites);
	*sites = (struct sites){.numbering = hash_bytes(place, &now, sizeof(now)),
				.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
}

void sites_free(struct sites *sites)
{
	for (size_t i = 0; i < ARRAY_SIZE(sites->blocks); i++)
		free(sites->blocks[i]);
	table_free(&sites->by_key);
	arena_free(&sites->arena);
}
