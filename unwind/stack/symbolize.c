#include "unwind/stack/symbolize.h"

#include "unwind/walk/rule_cache.h"

static void set_source(struct unspool_frame *frame, const struct source_frame *source)
{
	frame->function = source->function;
	frame->file = source->file;
	frame->line = source->line;
	frame->start_line = source->start_line;
}

static int fill_slot(struct cached_site *slot, const struct space *space, struct place pc,
		     uint32_t flags, struct unspool_error *error)
{
	const struct site *site = NULL;
	struct whereabouts where;

	TRY(space_locate(space, pc, &where, error));
	where.module = where.finding ? where.finding->namer : NULL;
	if (where.module && !(flags & UNSPOOL_NO_SYMBOLS))
		TRY(module_site(where.module, where.place, flags, &site, error));

	/* Without its file, a place is best known by its offset there, which outlasts the process.
	 */
	const struct region *region =
		where.region ?: map_set_find(&space->maps, place_instruction(pc));
	struct place known = where.place;

	if (region && region->file && !where.module)
		known.address = pc.address - region->map.start + region->map.offset;
	*slot = (struct cached_site){
		.frame = {.pc = pc.address,
			  .address = where.module ? where.place.address : 0,
			  .key = hash_mix(region ? region->key + (where.module != NULL) : 0,
					  place_key(known)),
			  .map = region ? &region->map : NULL,
			  .has_address = where.module != NULL},
		.inlined = site && site->count > 1 ? site : NULL,
		.space = space->number,
		.exact = pc.exact,
	};
	if (!where.module)
		slot->frame.function = arch_name_fixed_code(pc.address);
	if (site) {
		set_source(&slot->frame, &site->frames[site->count - 1]);
		slot->frame.function_offset = (uint32_t)(where.place.address - site->start);
		if (region && (flags & UNSPOOL_KEY_BY_NAME))
			slot->frame.key = hash_mix(region->key, site->name_key);
		slot->frame.machinery = region && where.module->interpreter &&
					where.module->interpreter->is_machinery(
						region->map.path, slot->frame.function);
	}
	return 0;
}

/* Keeps room for `later` more frames. */
static bool add_inlined(const struct cached_site *slot, uint8_t method, size_t later,
			struct frames *frames)
{
	const struct site *site = slot->inlined;

	if (!vector_reserve(&frames->list, frames->list.count + site->count + later))
		return false;
	for (size_t i = 0; i + 1 < site->count; i++) {
		struct unspool_frame *frame = &frames->list.items[frames->list.count++];

		*frame = slot->frame;
		set_source(frame, &site->frames[i]);
		frame->key += i + 1;
		frame->method = method;
		frame->inlined = true;
	}
	return true;
}

static struct cached_site *slot_for(struct site_cache *cache, uint32_t space,
				    const struct trace_frame *found)
{
	return &cache->slots[cache_index(found->pc, space, SITE_CACHE_BITS)];
}

int symbolize_trace(struct site_cache *cache, const struct space *space, const struct trace *trace,
		    struct frames *frames, struct unspool_error *error)
{
	const struct trace_frame *found = trace->frames.items;
	const size_t count = trace->frames.count;
	const uint32_t number = space->number;

	if (!vector_reserve(&frames->list, frames->list.count + count))
		return fail_memory(error);
	/* The slots are far apart, and all known: wait for memory once rather than for each. */
	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(slot_for(cache, number, &found[i]));
		__builtin_prefetch(&slot_for(cache, number, &found[i])->exact);
	}
	for (size_t i = 0; i < count; i++) {
		struct cached_site *slot = slot_for(cache, number, &found[i]);

		if (unlikely(slot->frame.pc != found[i].pc || slot->space != number ||
			     slot->exact != found[i].exact))
			TRY(fill_slot(slot, space, (struct place){found[i].pc, found[i].exact},
				      cache->flags, error));
		if (slot->inlined && !add_inlined(slot, found[i].method, count - i, frames))
			return fail_memory(error);

		struct unspool_frame *frame = &frames->list.items[frames->list.count++];

		*frame = slot->frame;
		frame->method = found[i].method;
	}
	return 0;
}

int symbolize_added(const struct trace *trace, struct frames *frames, struct unspool_error *error)
{
	size_t added = trace->added.count, runner = trace->frames.count;
	size_t from = frames->list.count, to = from + added;

	if (!vector_reserve(&frames->list, to))
		return fail_memory(error);
	frames->list.count = to;

	struct unspool_frame *all = frames->list.items;

	/* From the outermost, so that each frame moves once. */
	while (added && trace->added.items[added - 1].runner >= runner)
		all[--to] = trace->added.items[--added].frame;
	while (added) {
		struct unspool_frame native = all[--to] = all[--from];

		runner -= !native.inlined;
		while (added && !native.inlined && trace->added.items[added - 1].runner >= runner) {
			all[--to] = trace->added.items[--added].frame;
			all[to].pc = native.pc;
		}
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

		if (known && *known->symbol.name) {
			frame.function = known->symbol.name;
			frame.function_offset = (uint32_t)(frame.pc - known->symbol.start);
		}
		frame.key = hash_text(frame.pc, frame.function);
		if (!vector_push(&frames->list, frame))
			return fail_memory(error);
	}
	return 0;
}
