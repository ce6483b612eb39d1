/*
 * The sites of an input: each place that its stacks have had a frame at, with its names, under a
 * small number. A walk gives numbers, and all that follows works a site out once.
 *
 * Any thread may add and read them. Numbers start at 1, and follow the order in which threads
 * happened to come, so no result may depend on them.
 */
#ifndef UNWIND_SPACE_SITES_H
#define UNWIND_SPACE_SITES_H

#include "formats/recording/event.h"
#include "unwind/modules/symbolize.h"

#include <stdatomic.h>

#define SITE_BITS 24
#define FIRST_BLOCK_BITS 7

struct site {
	/*
	 * The real frame, but for its pc and method. A native one's map has only path and ID, and
	 * its address is that of the first step seen: they all are in one function.
	 */
	struct unspool_frame frame;
	const struct source_frame *inlined; /* the calls before it, innermost first */
	uint32_t inlined_count;
	bool is_only_inlined;	    /* the real frame has another site, after interpreted ones */
	uint64_t offset_to_address; /* as in a finding, if the frame has an address */
	const struct kernel_symbol *symbol; /* in the kernel; or NULL */
};

/* Zero it, and renew it before use. */
struct sites {
	uint64_t numbering; /* as in unspool_stack */
	_Atomic uint32_t count;
	_Atomic bool have_machinery;
	struct site *blocks[SITE_BITS]; /* each twice as long as the last, so that none moves */

	pthread_mutex_t lock; /* of the rest, and of adding */
	struct table by_key;
	struct arena arena;
};

static inline struct site *sites_at(const struct sites *sites, uint32_t number)
{
	const uint32_t place = number + (1U << FIRST_BLOCK_BITS);
	const unsigned top = 31 - (unsigned)__builtin_clz(place);

	return &sites->blocks[top - FIRST_BLOCK_BITS][place ^ 1U << top];
}

static inline size_t site_frame_count(const struct site *site)
{
	return site->inlined_count + !site->is_only_inlined;
}

/* The number of the site that was added under a key, or 0. */
uint32_t sites_find(struct sites *sites, uint64_t key);

/* Returns the number of a copy of the site, or of one that another thread has added meanwhile. */
int sites_add(struct sites *sites, uint64_t key, const struct site *site,
	      struct unspool_error *error);

/* A copy that lasts as the sites do, for one of them to point to. NULL if memory ran out. */
const void *sites_keep(struct sites *sites, const void *data, size_t size);

/* Whether it is time to start afresh, given the bytes that they may take. */
bool sites_are_full(const struct sites *sites, size_t room);

/* No other thread may be using them. The first empties them, and starts another numbering. */
void sites_renew(struct sites *sites);
void sites_free(struct sites *sites);

#endif
