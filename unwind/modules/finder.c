#include "unwind/modules/finder.h"

#include "formats/base/id.h"
#include "unwind/modules/debug_files.h"
#include "unwind/modules/layout.h"

#include <errno.h>
#include <inttypes.h>

#define IN_RECORDING "the recording"

struct hunt {
	struct finder *finder;
	const struct reader *reader;
	struct file_request request;
	uint64_t carried, carried_debug; /* the fingerprints of the reader's copies, or 0 */
	bool keeps_off_host;		 /* the recorded path means nothing on this machine */
	struct module_files files;
	struct finding finding;
	struct unspool_error *error;
};

struct finder *finder_new(struct search_path *search)
{
	struct finder *finder = calloc(1, sizeof(*finder));

	if (finder)
		*finder = (struct finder){
			.number = ++search->finder_count, .holders = 1, .search = search};
	return finder;
}

void finder_free(struct finder *finder)
{
	table_for_each (slot, &finder->modules)
		module_free(slot->pointer);
	table_free(&finder->modules);
	table_free(&finder->findings);
	arena_free(&finder->arena);
	free(finder);
}

uint64_t finder_map_key(const struct unspool_map *map)
{
	return hash_mix(hash_text(id_hash(&map->id) + map->replaced, map->path),
			layout_map_key(map));
}

static int keep_text(struct hunt *hunt, const char *text, const char **kept)
{
	*kept = arena_text(&hunt->finder->arena, text, strlen(text));
	return *kept ? 0 : fail_memory(hunt->error);
}

/* Passes over a candidate that can't be used, remembering the first reason worth telling. */
static int pass_over(struct hunt *hunt)
{
	const struct unspool_error *error = hunt->error;

	if (error_is_fatal(error))
		return error->status;
	if (hunt->finding.report.problem || error->system_errno == ENOENT ||
	    error->system_errno == ENOTDIR)
		return 0;
	return keep_text(hunt, error->message, &hunt->finding.report.problem);
}

static int set_state(struct hunt *hunt, enum unspool_module_state state, const char *where,
		     struct unspool_id id)
{
	hunt->finding.report.state = state;
	hunt->finding.report.found_id = id;
	return keep_text(hunt, where, &hunt->finding.report.found_at);
}

static int refuse_layout(struct hunt *hunt, const char *where, struct unspool_id id)
{
	const struct unspool_map *map = hunt->request.map;

	error_set(hunt->error, UNSPOOL_ERROR_DATA,
		  "%s: its segments don't fit the %#" PRIx64 " bytes of code that were mapped from "
		  "offset %#" PRIx64 "; give the very file that ran, as it was after any patching",
		  where, map->end - map->start, map->offset);
	TRY(pass_over(hunt));
	/* This is nearer the mark than another build that was met before. */
	return set_state(hunt, UNSPOOL_MODULE_MISMATCH, where, id);
}

/* Takes the object as the binary if it is the right one. `start` is where it lay in the mapped
 * file. */
static int consider(struct hunt *hunt, struct object *object, const char *where, uint64_t start,
		    struct unspool_id id)
{
	const struct unspool_map *map = hunt->request.map;
	const Elf64_Ehdr *header = &object->image.header;
	uint64_t offset_to_address = 0;
	enum fit fit = layout_fit_map(&object->image, map, start, &offset_to_address);
	bool same = map->id.size ? id_equal(&id, &map->id)
				 : !map->replaced || strcmp(where, map->path) != 0;

	if (same && object_is_debug_only(object))
		error_set(hunt->error, UNSPOOL_ERROR_DATA,
			  "%s: a debug file, without the code's unwind tables", where);
	else if (same && (!arch_find(header->e_machine) || header->e_ident[EI_CLASS] != ELFCLASS64))
		error_set(hunt->error, UNSPOOL_ERROR_DATA, "%s: for an unsupported architecture",
			  where);
	else if (!same)
		return hunt->finding.report.found_at
			       ? 0
			       : set_state(hunt, UNSPOOL_MODULE_MISMATCH, where, id);
	else if (fit == FIT_NONE || (fit == FIT_MOVED && !map->id.size))
		return refuse_layout(hunt, where, id);
	else {
		hunt->finding.offset_to_address = offset_to_address;
		hunt->finding.elf_offset = start;
		hunt->files.binary = *object;
		*object = (struct object){0};
		return set_state(hunt, UNSPOOL_MODULE_FOUND, where, id);
	}
	return pass_over(hunt);
}

static uint64_t start_in_file(const struct object *object)
{
	return (uint64_t)(object->image.data - object->file.data);
}

static int try_carried(struct hunt *hunt)
{
	CLEANUP(object_close) struct object object = {0};
	struct unspool_map map = *hunt->request.map;
	uint64_t start = map.elf_offset;
	struct blob content;

	/* What is carried is the ELF file alone, without an archive that was around it. */
	map.offset -= start;
	map.elf_offset = 0;
	if (reader_load_file(hunt->reader, &hunt->request, &content, hunt->error) < 0 ||
	    object_adopt(&object, content, hunt->carried, &map, hunt->error) < 0)
		return pass_over(hunt);
	/* A reduced copy no longer has the hash that it is filed under. */
	return consider(hunt, &object, IN_RECORDING, start + start_in_file(&object),
			map.id.is_hash ? map.id : object_id(&object));
}

static bool is_cut(const struct elf_image *image)
{
	vector_for_each (segment, &image->segments)
		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && segment->p_filesz &&
		    !range_fits(segment->p_offset, segment->p_filesz, image->size))
			return true;
	return false;
}

static int try_path(struct hunt *hunt, const char *path)
{
	CLEANUP(object_close) struct object object = {0};
	const struct unspool_map *map = hunt->request.map;

	if (hunt->keeps_off_host && strcmp(path, map->path) == 0)
		return 0;
	if (search_path_open(hunt->finder->search, path, map, &object, hunt->error) < 0)
		return pass_over(hunt);
	/* It may have the right ID, and would then hide a whole copy. */
	if (is_cut(&object.image) && !object_is_debug_only(&object)) {
		error_set(hunt->error, UNSPOOL_ERROR_DATA, "%s: a truncated ELF file", path);
		return pass_over(hunt);
	}
	/* A library that was mapped from an archive may be found on its own. */
	return consider(hunt, &object, path, start_in_file(&object) ?: map->elf_offset,
			search_path_vouches(hunt->finder->search, path, &map->id)
				? map->id
				: object_id(&object));
}

static int try_paths(struct hunt *hunt, struct candidates *candidates)
{
	vector_for_each (path, &candidates->paths)
		if (!hunt->files.binary.fingerprint)
			TRY(try_path(hunt, *path));
	candidates->paths.count = 0;
	return 0;
}

static int find_binary(struct hunt *hunt)
{
	CLEANUP(candidates_free) struct candidates candidates = {0};
	struct search_path *search = hunt->finder->search;

	if (hunt->carried)
		TRY(try_carried(hunt));
	if (!hunt->files.binary.fingerprint)
		TRY(search_path_binaries(search, hunt->request.map, &candidates, hunt->error));
	TRY(try_paths(hunt, &candidates));
	if (!hunt->files.binary.fingerprint &&
	    search_path_fetch(search, &hunt->request.map->id, false, &candidates, hunt->error) <
		    0) {
		/* Trying again may be all that is needed, so this comes before other reasons. */
		hunt->finding.report.problem = NULL;
		return pass_over(hunt);
	}
	return try_paths(hunt, &candidates);
}

static struct file_request debug_request(const struct hunt *hunt)
{
	struct file_request request = hunt->request;

	request.key.kind = ATTACHMENT_DEBUG;
	return request;
}

static int take_carried_debug_file(struct hunt *hunt)
{
	struct file_request request = debug_request(hunt);
	struct blob content;

	if (reader_load_file(hunt->reader, &request, &content, hunt->error) < 0 ||
	    object_adopt(&hunt->files.debug, content, hunt->carried_debug, NULL, hunt->error) < 0)
		return pass_over(hunt);
	if (debug_file_align(&hunt->files.debug, &hunt->files.binary, hunt->error) == 0)
		return 0;
	object_close(&hunt->files.debug);
	return pass_over(hunt);
}

/* The same files under another path, or from another recording, are the same module. */
static int share_module(struct hunt *hunt)
{
	struct module_files *files = &hunt->files;
	struct table *modules = &hunt->finder->modules;
	uint64_t key = hash_mix(hash_mix(files->binary.fingerprint, files->debug.fingerprint),
				files->supplement.fingerprint);
	struct module *module = table_get(modules, key);

	if (!module) {
		TRY(module_new(files, &module, hunt->error));
		if (!table_put(modules, key, module)) {
			module_free(module);
			return fail_memory(hunt->error);
		}
		module->rules.total_bytes = module->sites.total_bytes = &hunt->finder->cached_bytes;
		module->uses_host = hunt->finder->search->uses_host;
		hunt->finder->module_count++;
		hunt->finder->module_bytes += module_table_bytes(module);
	}
	hunt->finding.module = module;
	return 0;
}

static int run_hunt(struct hunt *hunt)
{
	TRY(find_binary(hunt));
	if (!hunt->files.binary.fingerprint)
		return 0;
	hunt->finding.report.problem = NULL;
	if (hunt->carried_debug)
		TRY(take_carried_debug_file(hunt));
	if (debug_files_find(hunt->finder->search, hunt->request.map, &hunt->files, hunt->error) <
	    0)
		TRY(pass_over(hunt));

	const struct object *dwarf = module_files_dwarf(&hunt->files);
	const char *link = debug_link_name(&hunt->files.binary);

	if (*link)
		TRY(keep_text(hunt, link, &hunt->finding.report.debug_link));
	if (dwarf)
		TRY(keep_text(hunt, dwarf->path ?: IN_RECORDING, &hunt->finding.report.debug_file));
	return share_module(hunt);
}

static int find_anew(struct hunt *hunt, uint64_t key, const struct finding **finding)
{
	int status = run_hunt(hunt);

	module_files_close(&hunt->files);
	TRY(status);
	*finding = arena_copy(&hunt->finder->arena, &hunt->finding, sizeof(hunt->finding));
	return *finding && table_put(&hunt->finder->findings, key, *finding)
		       ? 0
		       : fail_memory(hunt->error);
}

int finder_find(struct finder *finder, const struct reader *reader, const struct unspool_map *map,
		const struct finding **finding, struct unspool_error *error)
{
	struct hunt hunt = {
		.finder = finder,
		.reader = reader,
		.keeps_off_host = reader && reader->paths_are_relative,
		.request = {.key = {.kind = ATTACHMENT_ELF, .id = map->id}, .map = map},
		.finding.report.state = UNSPOOL_MODULE_MISSING,
		.error = error,
	};

	struct file_request debug = debug_request(&hunt);

	if (reader) {
		hunt.carried = reader_find_file(reader, &hunt.request);
		hunt.carried_debug = reader_find_file(reader, &debug);
	}

	uint64_t key = hash_mix(hash_mix(finder_map_key(map), hunt.carried),
				hunt.carried_debug + hunt.keeps_off_host);

	pthread_mutex_lock(&finder->search->lock);
	*finding = table_get(&finder->findings, key);

	int status = *finding ? 0 : find_anew(&hunt, key, finding);

	pthread_mutex_unlock(&finder->search->lock);
	return status;
}
