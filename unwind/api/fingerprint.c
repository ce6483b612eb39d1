/* Tells whether the files that a module could be found in have changed. */
#include "unwind/api/session.h"

#include "formats/base/id.h"
#include "unwind/modules/finder.h"

#include <stdio.h>

static int list_candidates(struct search_path *search, const struct unspool_module *module,
			   struct candidates *candidates, struct unspool_error *error)
{
	const struct unspool_map map = {.path = module->path, .id = module->id};

	TRY(search_path_binaries(search, &map, candidates, error));

	size_t binaries = candidates->paths.count;

	TRY(search_path_debug_files(search, &module->id, candidates, error));
	for (size_t i = 0; module->debug_link && *module->debug_link && i <= binaries; i++)
		TRY(search_path_linked_files(search, module->debug_link, module->path,
					     i < binaries ? candidates->paths.items[i] : NULL,
					     candidates, error));
	return 0;
}

static uint64_t mix_file(const struct search_path *search, uint64_t fingerprint, const char *path)
{
	uint64_t own = search_path_fingerprint(search, path);

	return own ? hash_mix(fingerprint, own) : fingerprint;
}

/* The package of split DWARF for both `program` and `program.debug` is `program.dwp`. */
static uint64_t mix_package(const struct search_path *search, uint64_t fingerprint,
			    const char *path)
{
	size_t size = strlen(path) - (ends_with(path, ".debug") ? strlen(".debug") : 0);
	char package[PATH_MAX];

	snprintf(package, sizeof(package), "%.*s.dwp", (int)size, path);
	return mix_file(search, fingerprint, package);
}

struct mixing {
	const struct search_path *search;
	uint64_t *fingerprint;
};

static int mix_split(void *context, const char *path, const struct blob *content,
		     struct unspool_error *error)
{
	const struct mixing *mixing = context;

	(void)content;
	(void)error;
	*mixing->fingerprint = mix_file(mixing->search, *mixing->fingerprint, path);
	return 0;
}

/* Only the DWARF itself names its supplement and its .dwo files, so a file that has any is opened.
 */
static int mix_parts(struct search_path *search, const struct unspool_module *module,
		     const char *path, uint64_t *fingerprint, struct unspool_error *error)
{
	CLEANUP(module_files_close) struct module_files files = {0};
	const struct unspool_map map = {.path = module->path, .id = module->id};
	struct debug_info *info = NULL;

	if (search_path_open(search, path, NULL, &files.binary, error) < 0 ||
	    !elf_image_has_dwarf(&files.binary.image) ||
	    debug_files_find(search, &map, &files, error) < 0)
		return error_is_fatal(error) ? error->status : 0;
	if (files.supplement.path)
		*fingerprint = mix_file(search, *fingerprint, files.supplement.path);
	/* Skeletons always need this section. */
	if (elf_image_section(&files.binary.image, ".debug_addr"))
		TRY(module_files_open_dwarf(&files, search->uses_host, &info, error));

	int status = info ? debug_info_visit_splits(info, mix_split,
						    &(struct mixing){search, fingerprint}, error)
			  : 0;

	debug_info_free(info);
	return status;
}

static int work_out(struct search_path *search, const struct unspool_module *module, uint64_t key,
		    uint64_t *fingerprint, struct unspool_error *error)
{
	CLEANUP(candidates_free) struct candidates candidates = {0};

	TRY(list_candidates(search, module, &candidates, error));
	vector_for_each (path, &candidates.paths) {
		*fingerprint = mix_package(search, mix_file(search, *fingerprint, *path), *path);
		error->status = 0;
		TRY(mix_parts(search, module, *path, fingerprint, error));
	}
	*fingerprint |= 1;
	return table_put_number(&search->fingerprints, key, *fingerprint) ? 0 : fail_memory(error);
}

int unspool_fingerprint(struct unspool *session, const struct unspool_module *module,
			uint64_t *fingerprint, struct unspool_error *error)
{
	struct search_path *search = &session->catalog.search;
	uint64_t key =
		hash_text(hash_text(id_hash(&module->id), module->path), module->debug_link ?: "");

	pthread_mutex_lock(&search->lock);
	*fingerprint = table_get_number(&search->fingerprints, key);

	int status = *fingerprint ? 0 : work_out(search, module, key, fingerprint, error);

	pthread_mutex_unlock(&search->lock);
	return status;
}
