/* One thread's rules by process address, in a form that the common step can run directly. */
#ifndef UNWIND_WALK_RULE_CACHE_H
#define UNWIND_WALK_RULE_CACHE_H

#include "unwind/space/space.h"

#define RULE_CACHE_BITS 15

enum shortcut {
	SHORTCUT_NONE,	  /* run the rule itself */
	SHORTCUT_FROM_SP, /* CFA is SP + cfa_offset, and the return address is saved */
	SHORTCUT_FROM_FP,
	SHORTCUT_LEAF, /* as FROM_SP, with the return address still in the link register */
};

struct cached_rule {
	uint64_t pc;
	const struct rule *rule;
	uint32_t space;
	int32_t cfa_offset;
	int16_t return_offset, fp_offset; /* from the CFA; an fp_offset of 0 leaves FP as it is */
	uint8_t shortcut;		  /* enum shortcut */
	bool exact;
};

/* All zeroes is an empty one. */
struct rule_cache {
	struct cached_rule slots[1 << RULE_CACHE_BITS];
};

static inline size_t cache_index(uint64_t key, uint32_t space, unsigned bits)
{
	return (key + space) * 0x9e3779b97f4a7c15 >> (64 - bits);
}

int rule_cache_fill(struct cached_rule *slot, const struct machine *machine,
		    const struct space *space, struct place pc, struct unspool_error *error);

static inline struct cached_rule *rule_cache_slot(struct rule_cache *cache, uint32_t space,
						  struct place pc)
{
	return &cache->slots[cache_index(pc.address, space, RULE_CACHE_BITS)];
}

static inline bool rule_cache_holds(const struct cached_rule *slot, uint32_t space, struct place pc)
{
	return slot->pc == pc.address && slot->space == space && slot->exact == pc.exact;
}

/* Valid until the next lookup. NULL on an error. */
static inline const struct cached_rule *rule_cache_get(struct rule_cache *cache,
						       const struct machine *machine,
						       const struct space *space, struct place pc,
						       struct unspool_error *error)
{
	struct cached_rule *slot = rule_cache_slot(cache, space->number, pc);

	return rule_cache_holds(slot, space->number, pc) ||
			       rule_cache_fill(slot, machine, space, pc, error) == 0
		       ? slot
		       : NULL;
}

#endif
