#include "unwind/symbolize.h"

#include "unwind/rule_cache.h"

static int fill_slot(struct cached_site *slot, const struct space *space, struct place pc,
		     struct unspool_error *error)
{
	uint32_t flags = space->owner->session->flags;
	const struct site *site = NULL;
	struct whereabouts where;

	TRY(space_locate(space, pc, &where, error));
	if (where.module && !(flags & UNSPOOL_NO_SYMBOLS))
		TRY(module_site(where.module, where.place, flags, &site, error));

	/* Without its file, a place is best known by its offset there, which outlasts the process.
	 */
	const struct region *region = where.region;
	struct place known = where.place;

	if (region && region->file && !where.module)
		known.address = pc.address - region->map.start + region->map.offset;
	*slot = (struct cached_site){
		.key = place_key(pc),
		.space = space->number,
		.has_address = where.module != NULL,
		.region = region,
		.site = site,
		.address = where.module ? where.place.address : 0,
		.frame_key = hash_mix(region ? region->key + (where.module != NULL) : 0,
				      place_key(known)),
	};
	return 0;
}

static bool add_frames(const struct cached_site *slot, const struct trace_frame *found,
		       struct frames *frames)
{
	static const struct source_frame unnamed = {0};
	const struct site *site = slot->site;
	const struct source_frame *source = site ? site->frames : &unnamed;
	size_t count = site ? site->count : 1;

	if (!vector_reserve(&frames->list, frames->list.count + count))
		return false;
	for (size_t i = 0; i < count; i++) {
		frames->list.items[frames->list.count++] = (struct unspool_frame){
			.pc = found->pc,
			.address = slot->address,
			.key = slot->frame_key + i,
			.map = slot->region ? &slot->region->map : NULL,
			.function = source[i].function,
			.file = source[i].file,
			.line = source[i].line,
			.function_offset = site ? site->function_offset : 0,
			.method = found->method,
			.has_address = slot->has_address,
			.inlined = i + 1 < count,
		};
	}
	return true;
}

static struct cached_site *slot_for(struct site_cache *cache, const struct space *space,
				    const struct trace_frame *found)
{
	return &cache->slots[cache_index(place_key((struct place){found->pc, found->exact}),
					 space->number, SITE_CACHE_BITS)];
}

int symbolize_trace(struct site_cache *cache, const struct space *space, const struct trace *trace,
		    struct frames *frames, struct unspool_error *error)
{
	/* The slots are far apart, and all known: wait for memory once rather than for each. */
	vector_for_each (found, &trace->frames)
		__builtin_prefetch(slot_for(cache, space, found));
	vector_for_each (found, &trace->frames) {
		struct place pc = {found->pc, found->exact};
		uint64_t key = place_key(pc);
		struct cached_site *slot = slot_for(cache, space, found);

		if (slot->key != key || slot->space != space->number)
			TRY(fill_slot(slot, space, pc, error));
		if (!add_frames(slot, found, frames))
			return fail_memory(error);
	}
	return 0;
}

int symbolize_kernel(const struct kernel_symbols *symbols, struct unspool_words chain,
		     struct frames *frames, struct unspool_error *error)
{
	static const struct unspool_map kernel = {
		.end = UINT64_MAX, .path = "[kernel]", .executable = true};

	for (size_t i = 0; i < chain.count; i++) {
		const struct known_symbol *known =
			symbols ? kernel_symbols_find(symbols, chain, i) : NULL;
		struct unspool_frame frame = {
			.pc = word_at(chain, i), .map = &kernel, .method = UNSPOOL_METHOD_KERNEL};

		if (known) {
			frame.function = known->symbol.name;
			frame.function_offset = (uint32_t)(frame.pc - known->symbol.start);
		}
		frame.key = hash_text(frame.pc, frame.function);
		if (!vector_push(&frames->list, frame))
			return fail_memory(error);
	}
	return 0;
}
