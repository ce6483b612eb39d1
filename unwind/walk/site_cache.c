#include "unwind/walk/site_cache.h"

#include "unwind/arch/arch.h"
#include "unwind/modules/rule_sources.h"
#include "unwind/unspool.h"

/* Sets the key that it is filed under. */
static int name_site(struct site *site, const struct whereabouts *where, uint32_t flags,
		     uint64_t *key, struct unspool_error *error)
{
	const uint32_t by_name = UNSPOOL_KEY_BY_NAME | UNSPOOL_NO_LINES;
	struct module *namer = where->finding->namer;
	struct unspool_frame *frame = &site->frame;
	const struct symbolized *names;

	frame->address = where->place.address;
	frame->has_address = true;
	site->offset_to_address = where->finding->offset_to_address;
	if (flags & UNSPOOL_NO_SYMBOLS)
		return 0;
	TRY(module_symbolize(namer, where->place, flags, &names, error));
	site->inlined = names->frames;
	site->inlined_count = names->count - 1;
	source_frame_apply(&names->frames[site->inlined_count], frame);
	frame->function_offset = (uint32_t)(where->place.address - names->start);
	if (flags & UNSPOOL_KEY_BY_NAME)
		frame->key = hash_mix(where->region->key, names->name_key);
	/* Where in its main loop an interpreter is matters to the placing of its frames. */
	if ((flags & by_name) == by_name && !namer->interpreter)
		*key = frame->key;
	return 0;
}

/* Returns its number. */
static int find_site(const struct space *space, struct place pc, const struct whereabouts *where,
		     uint32_t flags, struct unspool_error *error)
{
	struct sites *sites = &space->owner->sites;
	const struct region *region =
		where->region ?: map_set_find(&space->maps, place_instruction(pc));
	const struct module *namer = where->region && where->finding ? where->finding->namer : NULL;
	struct place known = where->place;

	/* Without its file, a place is known by its offset there, which outlasts the process. */
	if (region && region->file && !namer)
		known.address = pc.address - region->map.start + region->map.offset;

	struct site site = {.frame.key = hash_mix(region ? region->key + (namer != NULL) : 0,
						  place_key(known))};
	uint64_t key = hash_mix(site.frame.key, known.address);

	if (namer)
		TRY(name_site(&site, where, flags, &key, error));
	key = hash_mix(key, (uintptr_t)where->finding);

	const uint32_t number = sites_find(sites, key);

	if (number)
		return (int)number;
	if (region)
		site.frame.map = region->file
					 ? &region->file->map
					 : sites_keep(sites, &region->map, sizeof(region->map));
	if (region && !site.frame.map)
		return fail_memory(error);
	if (!namer)
		site.frame.function = arch_name_fixed_code(pc.address);
	else if (namer->interpreter && !(flags & UNSPOOL_NO_SYMBOLS))
		site.frame.machinery = interpreter_is_machinery(
			namer->interpreter, region->map.path, site.frame.function);
	return sites_add(sites, key, &site, error);
}

static int find_rule(const struct machine *machine, const struct whereabouts *where,
		     const struct rule **rule, struct unspool_error *error)
{
	if (where->module && where->module->machine == machine)
		return module_rule(where->module, where->place, rule, error);
	if (where->module)
		*rule = rule_ending(UNSPOOL_STOP_UNSUPPORTED_ABI);
	else if (where->region && !where->finding)
		*rule = rule_ending(UNSPOOL_STOP_NO_RULE);
	else if (where->finding && where->finding->report.state != UNSPOOL_MODULE_MISSING)
		*rule = rule_ending(UNSPOOL_STOP_MODULE_MISMATCH);
	else
		*rule = rule_ending(UNSPOOL_STOP_MODULE_MISSING);
	return 0;
}

/* Only a plain rule whose offsets fit has one, and none in a program's entry function. */
static void find_shortcut(const struct machine *machine, const struct whereabouts *where,
			  const struct rule *rule, struct cached_site *slot)
{
	int64_t return_offset = 0, fp_offset = 0;

	slot->shortcut =
		rule->ends && rule->stop == UNSPOOL_STOP_ROOT ? SHORTCUT_ROOT : SHORTCUT_NONE;
	if (rule->ends || rule->apply || rule->method != UNSPOOL_METHOD_CFI ||
	    rule->return_column != machine->return_column ||
	    rule->cfa.kind != LOCATION_IS_REGISTER ||
	    entry_function_holds(&where->module->entry, where->place))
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

	const struct rule *rule;

	TRY(find_rule(machine, &where, &rule, error));
	find_shortcut(machine, &where, rule, slot);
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
	struct cached_rule *slot = &cache->rules[tag_index(tag, RULE_CACHE_BITS)];

	if (slot->tag != tag || !slot->rule) {
		struct cached_site packed = {0};
		struct whereabouts where;

		TRY(space_locate(space, pc, &where, error));
		TRY(find_rule(machine, &where, rule, error));
		find_shortcut(machine, &where, *rule, &packed);
		*slot = (struct cached_rule){tag, *rule, packed.shortcut > SHORTCUT_ROOT};
	}
	*rule = slot->rule;
	return slot->is_plain;
}

uint32_t site_cache_find(struct site_cache *cache, struct sites *sites, uint64_t key)
{
	const uint64_t tag = hash_mix(key, hash_mix(0, sites->numbering));
	struct cached_site *slot = site_cache_slot(cache, tag);

	if (slot->tag != tag || !slot->site)
		*slot = (struct cached_site){.tag = tag, .site = sites_find(sites, key)};
	return slot->site;
}
