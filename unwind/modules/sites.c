#include "unwind/modules/sites.h"

#include "unwind/symbols/symtab.h"
#include "unwind/unspool.h"

static int find_in_dwarf(struct module *module, uint64_t address, struct source_frames *frames,
			 struct unspool_error *error)
{
	if (!module->has_debug_info)
		TRY(module_files_open_dwarf(&module->files, module->uses_host, &module->debug_info,
					    error));
	module->has_debug_info = true;
	return module->debug_info ? debug_info_find(module->debug_info,
						    address - module->dwarf_shift, frames, error)
				  : 0;
}

/* Replaces a name by its readable form. False if memory ran out. */
static bool make_readable(struct module *module, const char **name)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	uint64_t key = (uintptr_t)*name;
	const char *known = table_get(&module->names, key);

	if (!known && *name) {
		readable_add(&text, *name);
		known = buffer_text(&text)
				? arena_copy(&module->sites.arena, text.data, text.size + 1)
				: NULL;
		if (!known || !table_put(&module->names, key, known))
			return false;
	}
	*name = known;
	return true;
}

static struct site *make_site(struct module *module, uint64_t start,
			      const struct source_frame *frames, size_t frame_count, uint32_t flags)
{
	size_t count = (flags & UNSPOOL_NO_INLINE) ? 1 : frame_count;
	struct site *site =
		arena_alloc(&module->sites.arena, sizeof(*site) + count * sizeof(*site->frames));

	if (!site)
		return NULL;
	*site = (struct site){.start = start, .name_key = start, .count = (uint32_t)count};
	for (size_t i = 0; i < count; i++) {
		site->frames[i] = frames[frame_count - count + i];
		if (flags & UNSPOOL_NO_LINES)
			site->frames[i] =
				(struct source_frame){.function = site->frames[i].function};
		if (!make_readable(module, &site->frames[i].function))
			return NULL;
		if (flags & UNSPOOL_KEY_BY_NAME)
			site->name_key = hash_text(site->name_key, site->frames[i].function);
	}
	return site;
}

static int find_native_source(struct module *module, uint64_t address, struct source_frames *frames,
			      uint64_t *start, struct unspool_error *error)
{
	struct symbol symbol;
	struct fde fde;

	TRY(find_in_dwarf(module, address, frames, error));
	if (!frames->list.count && !vector_push(&frames->list, (struct source_frame){0}))
		return fail_memory(error);
	if (symtab_find(module->symtab, address, &symbol)) {
		frames->list.items[frames->list.count - 1].function = symbol.name;
		*start = symbol.start;
	} else if (frame_table_find(&module->cfi.eh_frame, address, &fde)) {
		*start = fde.start;
	}
	return 0;
}

static int work_out(struct module *module, struct place place, uint32_t flags,
		    const struct site **result, struct unspool_error *error)
{
	AUTO_FREE struct source_frames frames = {0};
	uint64_t start = place.address;
	int found = module->runtime ? module->runtime->find_source(module->runtime_state, place,
								   &frames, &start, error)
				    : 0;

	TRY(found ?: find_native_source(module, place_instruction(place), &frames, &start, error));
	*result = make_site(module, start, frames.list.items, frames.list.count, flags);
	return module_cache_put(&module->sites, place_key(place), *result) ? 0 : fail_memory(error);
}

/* Where a symbol's name is all there is to say, its places share one site. */
static int site_of_symbol(struct module *module, const struct symbol *symbol, uint32_t flags,
			  const struct site **site, struct unspool_error *error)
{
	uint64_t key = hash_mix(hash_mix(0, symbol->start), symbol->end);

	*site = table_get(&module->sites.results, key);
	if (*site)
		return 0;
	*site = make_site(module, symbol->start, &(struct source_frame){.function = symbol->name},
			  1, flags);
	return module_cache_put(&module->sites, key, *site) ? 0 : fail_memory(error);
}

static int site_of_place(struct module *module, struct place place, uint32_t flags,
			 const struct site **site, struct unspool_error *error)
{
	*site = table_get(&module->sites.results, place_key(place));
	return *site ? 0 : work_out(module, place, flags, site, error);
}

/* Without DWARF, one that has no symbol is known by its call frame information. */
static bool find_function(const struct module *module, uint64_t address, struct symbol *symbol)
{
	struct fde fde;

	if (symtab_find(module->symtab, address, symbol))
		return true;
	if (module->has_dwarf || !frame_table_find(&module->cfi.eh_frame, address, &fde))
		return false;
	*symbol = (struct symbol){.start = fde.start, .end = fde.start};
	return true;
}

int module_site(struct module *module, struct place place, uint32_t flags, const struct site **site,
		struct unspool_error *error)
{
	const uint32_t names_only = UNSPOOL_NO_INLINE | UNSPOOL_NO_LINES;
	struct symbol symbol;
	bool symbol_suffices = !module->runtime &&
			       (!module->has_dwarf || (flags & names_only) == names_only) &&
			       find_function(module, place_instruction(place), &symbol);

	pthread_mutex_lock(&module->sites.lock);

	int status = symbol_suffices ? site_of_symbol(module, &symbol, flags, site, error)
				     : site_of_place(module, place, flags, site, error);

	pthread_mutex_unlock(&module->sites.lock);
	return status;
}
