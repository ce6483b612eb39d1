#include "unwind/walk/site_cache.h"

#include "unwind/arch/arch.h"
#include "unwind/modules/rule_sources.h"
#include "unwind/unspool.h"

static int name_site(struct site *site, const struct region *region,
		     const struct whereabouts *where, uint32_t flags, struct unspool_error *error)
{
	struct module *namer = where->finding->namer;
	struct unspool_frame *frame = &site->frame;
	const struct symbolized *names;

	frame->address = where->place.address;
	frame->has_address = true;
	if (flags & UNSPOOL_NO_SYMBOLS)
		return 0;
	TRY(module_symbolize(namer, where->place, flags, &names, error));
	site->inlined = names->frames;
	site->inlined_count = names->count - 1;
	source_frame_apply(&names->frames[site->inlined_count], frame);
	frame->function_offset = (uint32_t)(where->place.address - names->start);
	if (flags & UNSPOOL_KEY_BY_NAME)
		frame->key = hash_mix(region->key, names->name_key);
	frame->machinery =
		namer->interpreter &&
		interpreter_is_machinery(namer->interpreter, region->map.path, frame->function);
	return 0;
}

/* Returns its number. */
static int find_site(const struct space *space, struct place pc, const struct whereabouts *where,
		     uint32_t flags, struct unspool_error *error)
{
	struct sites *sites = &space->owner->sites;
	const struct region *region =
		where->region ?: map_set_find(&space->maps, place_instruction(pc));
	const bool has_namer = where->finding && where->finding->namer;
	struct place known = where->place;

	/* Without its file, a place is known by its offset there, which outlasts the process. */
	if (region && region->file && !has_namer)
		known.address = pc.address - region->map.start + region->map.offset;

	const uint64_t frame_key = hash_mix(region ? region->key + has_namer : 0, place_key(known));
	const uint64_t key =
		hash_mix(hash_mix(frame_key, (uintptr_t)where->finding), known.address);
	const uint32_t number = sites_find(sites, key);

	if (number)
		return (int)number;

	struct site site = {.frame.key = frame_key};

	if (region)
		site.frame.map = region->file
					 ? &region->file->map
					 : sites_keep(sites, &region->map, sizeof(region->map));
	if (region && !site.frame.map)
		return fail_memory(error);
	if (region && has_namer)
		TRY(name_site(&site, region, where, flags, error));
	else
		site.frame.function = arch_name_fixed_code(pc.address);
	return sites_add(sites, key, &site, error);
}

static int find_rule(const struct whereabouts *where, const struct rule **rule,
		     struct unspool_error *error)
{
	if (where->module)
		return module_rule(where->module, where->place, rule, error);
	if (where->region && !where->finding)
		*rule = rule_ending(UNSPOOL_STOP_NO_RULE);
	else if (where->finding && where->finding->report.state != UNSPOOL_MODULE_MISSING)
		*rule = rule_ending(UNSPOOL_STOP_MODULE_MISMATCH);
	else
		*rule = rule_ending(UNSPOOL_STOP_MODULE_MISSING);
	return 0;
}

/* Leaves the slot as it is unless the rule is a plain one whose offsets fit. */
static void find_shortcut(const struct machine *machine, const struct rule *rule,
			  struct cached_site *slot)
{
	int64_t return_offset = 0, fp_offset = 0;

	if (rule->ends || rule->apply || rule->method != UNSPOOL_METHOD_CFI ||
	    rule->return_column != machine->return_column || rule->cfa.kind != LOCATION_IS_REGISTER)
		return;
	for (const struct location *change = rule->changes; change < rule->changes + rule->count;
	     change++) {
		int64_t *offset = change->target == machine->fp		     ? &fp_offset
				  : change->target == machine->return_column ? &return_offset
									     : NULL;

		if (change->target == machine->sp ||
		    (offset && (change->kind != LOCATION_AT_CFA || change->offset >= 0 ||
				change->offset < INT32_MIN)))
			return;
		if (offset)
			*offset = change->offset;
	}

	const bool from_sp = rule->cfa.source == machine->sp;
	struct cached_site packed = *slot;

	packed.cfa_offset = (uint16_t)(rule->cfa.offset / OFFSET_UNIT);
	packed.return_depth = (uint16_t)(-return_offset / OFFSET_UNIT) & 0x1fff;
	packed.fp_offset = fp_offset ? (int8_t)((fp_offset - return_offset) / OFFSET_UNIT) : 0;
	if (return_offset && (from_sp || rule->cfa.source == machine->fp))
		packed.shortcut = from_sp ? SHORTCUT_FROM_SP : SHORTCUT_FROM_FP;
	else if (from_sp && !machine->call_push)
		packed.shortcut = SHORTCUT_LEAF;
	if ((int64_t)packed.cfa_offset * OFFSET_UNIT == rule->cfa.offset &&
	    (int64_t)packed.return_depth * -OFFSET_UNIT == return_offset &&
	    (packed.fp_offset ? return_offset + (int64_t)packed.fp_offset * OFFSET_UNIT : 0) ==
		    fp_offset)
		*slot = packed;
}

int site_cache_fill(const struct site_cache *cache, struct cached_site *slot,
		    const struct machine *machine, const struct space *space, struct place pc,
		    struct unspool_error *error)
{
	struct whereabouts where;

	TRY(space_locate(space, pc, &where, error));

	const int number = find_site(space, pc, &where, cache->flags, error);

	TRY(number);
	*slot = (struct cached_site){.tag = pc.address ^ site_salt(space, pc.exact),
				     .site = (uint32_t)number};
	if (!machine)
		return 0;

	struct site *site = sites_at(&space->owner->sites, slot->site);
	const struct rule *rule = site->rule;

	if (where.module && where.module->machine != machine) {
		slot->shortcut = SHORTCUT_FOREIGN;
		return 0;
	}
	if (!rule) {
		TRY(find_rule(&where, &rule, error));
		atomic_store_explicit(&site->rule, rule, memory_order_release);
	}
	slot->shortcut = SHORTCUT_NONE;
	if (!where.module || !entry_function_holds(&where.module->entry, where.place))
		find_shortcut(machine, rule, slot);
	return 0;
}

int site_cache_number(struct site_cache *cache, const struct space *space, struct place pc,
		      struct unspool_error *error)
{
	const uint64_t tag = pc.address ^ site_salt(space, pc.exact);
	struct cached_site *slot = site_cache_slot(cache, tag);

	if (slot->tag != tag || !slot->site)
		TRY(site_cache_fill(cache, slot, NULL, space, pc, error));
	return slot->site;
}

int site_cache_rule(struct site_cache *cache, const struct machine *machine,
		    const struct space *space, struct place pc, const struct rule **rule,
		    struct unspool_error *error)
{
	const uint64_t tag = pc.address ^ site_salt(space, pc.exact);
	struct cached_site *slot = site_cache_slot(cache, tag);

	if (slot->tag != tag || !slot->shortcut)
		TRY(site_cache_fill(cache, slot, machine, space, pc, error));
	*rule = slot->shortcut == SHORTCUT_FOREIGN
			? rule_ending(UNSPOOL_STOP_UNSUPPORTED_ABI)
			: sites_at(&space->owner->sites, slot->site)->rule;
	return slot->shortcut;
}

uint32_t site_cache_find(struct site_cache *cache, struct sites *sites, uint64_t key)
{
	const uint64_t tag = hash_mix(key, hash_mix(0, sites->numbering));
	struct cached_site *slot = site_cache_slot(cache, tag);

	if (slot->tag != tag || !slot->site)
		*slot = (struct cached_site){.tag = tag, .site = sites_find(sites, key)};
	return slot->site;
}
