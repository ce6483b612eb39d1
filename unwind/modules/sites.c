#include "unwind/modules/sites.h"

#include "unwind/symbols/demangle.h"
#include "unwind/unspool.h"

static int find_source(struct module *module, uint64_t address, struct source_frames *frames,
		       struct unspool_error *error)
{
	const struct object *holder =
		module->has_debug_info ? NULL : module_files_dwarf(&module->files);
	const struct object *supplement = &module->files.supplement;

	if (holder)
		TRY(debug_info_new(&holder->image, holder->path, module->uses_host,
				   supplement->fingerprint ? &supplement->image : NULL,
				   &module->debug_info, error));
	module->has_debug_info = true;
	return module->debug_info ? debug_info_find(module->debug_info, address, frames, error) : 0;
}

/* Replaces a name by its readable form. False if memory ran out. */
static bool make_readable(struct module *module, const char **name)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	uint64_t key = (uintptr_t)*name;
	const char *known = table_get(&module->names, key);

	if (!known && *name) {
		demangle(&text, *name);
		known = buffer_text(&text)
				? arena_copy(&module->sites.arena, text.data, text.size + 1)
				: NULL;
		if (!known || !table_put(&module->names, key, known))
			return false;
	}
	*name = known;
	return true;
}

static struct site *make_site(struct module *module, const struct source_frames *frames,
			      uint32_t flags)
{
	size_t count = (flags & UNSPOOL_NO_INLINE) ? 1 : frames->list.count;
	struct site *site =
		arena_alloc(&module->sites.arena, sizeof(*site) + count * sizeof(*site->frames));

	if (!site)
		return NULL;
	*site = (struct site){.count = (uint32_t)count};
	for (size_t i = 0; i < count; i++) {
		site->frames[i] = frames->list.items[frames->list.count - count + i];
		if (flags & UNSPOOL_NO_LINES)
			site->frames[i] =
				(struct source_frame){.function = site->frames[i].function};
		if (!make_readable(module, &site->frames[i].function))
			return NULL;
	}
	return site;
}

static int work_out(struct module *module, struct place place, uint32_t flags,
		    const struct site **result, struct unspool_error *error)
{
	const uint32_t names_only = UNSPOOL_NO_INLINE | UNSPOOL_NO_LINES;
	AUTO_FREE struct source_frames frames = {0};
	uint64_t address = go_table_instruction(&module->go, place), start = place.address;
	struct symbol symbol;
	struct fde fde;
	struct go_function go;
	bool is_go = go_table_find(&module->go, address, &go);
	bool named = !is_go && symtab_find(module->symtab, address, &symbol);

	if (is_go && !go_table_source(&module->go, &go, address, &frames))
		return fail_memory(error);
	if (!is_go && (!named || (flags & names_only) != names_only))
		TRY(find_source(module, address, &frames, error));
	if (!frames.list.count && !vector_push(&frames.list, (struct source_frame){0}))
		return fail_memory(error);
	if (named) {
		frames.list.items[frames.list.count - 1].function = symbol.name;
		start = symbol.start;
	} else if (is_go) {
		start = go.start;
	} else if (frame_table_find(&module->eh_frame, address, &fde)) {
		start = fde.start;
	}

	struct site *site = make_site(module, &frames, flags);

	if (!module_cache_put(&module->sites, place, site))
		return fail_memory(error);
	site->function_offset = (uint32_t)(place.address - start);
	*result = site;
	return 0;
}

int module_site(struct module *module, struct place place, uint32_t flags, const struct site **site,
		struct unspool_error *error)
{
	pthread_mutex_lock(&module->sites.lock);
	*site = table_get(&module->sites.results, place_key(place));

	int status = *site ? 0 : work_out(module, place, flags, site, error);

	pthread_mutex_unlock(&module->sites.lock);
	return status;
}
