/*
 * One thread's quick way to the sites. For an address in a process, one entry of 16 bytes gives the
 * site's number, and its rule in a form that the common step can run directly.
 */
#ifndef UNWIND_WALK_SITE_CACHE_H
#define UNWIND_WALK_SITE_CACHE_H

#include "unwind/space/space.h"
#include "unwind/walk/trace.h"

#define SITE_CACHE_BITS 15
#define RULE_CACHE_BITS 14
struct cached_site {
	uint64_t tag;
	struct quick_step step;
};

/* For the careful steps. */
struct cached_rule {
	uint64_t tag;
	const struct rule *rule;
	bool is_plain; /* it has a shortcut, so that nothing else about its place matters */
};

/* Set the first member, and zero the rest. */
struct site_cache {
	uint32_t flags; /* enum unspool_flags */
	struct cached_site slots[1 << SITE_CACHE_BITS];
	struct cached_rule rules[1 << RULE_CACHE_BITS];
};

static inline size_t tag_index(uint64_t tag, unsigned bits)
{
	return tag * 0x9e3779b97f4a7c15 >> (64 - bits);
}

static inline struct cached_site *site_cache_slot(struct site_cache *cache, uint64_t tag)
{
	return &cache->slots[tag_index(tag, SITE_CACHE_BITS)];
}

/* Makes the slot that of the address. It gets a shortcut only if the machine isn't NULL. */
int site_cache_fill(const struct site_cache *cache, struct cached_site *slot,
		    const struct machine *machine, const struct space *space, struct place pc,
		    struct unspool_error *error);

/* Returns the number of an address's site. */
int site_cache_number(struct site_cache *cache, const struct space *space, struct place pc,
		      struct unspool_error *error);

/* Sets *rule, and returns whether it is plain. */
int site_cache_rule(struct site_cache *cache, const struct machine *machine,
		    const struct space *space, struct place pc, const struct rule **rule,
		    struct unspool_error *error);

/* As sites_find, for a site that no address in a process stands for, such as an interpreted one. */
uint32_t site_cache_find(struct site_cache *cache, struct sites *sites, uint64_t key);

#endif
