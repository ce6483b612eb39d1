#include "unwind/api/session.h"
#include "formats/base/id.h"
#include "formats/recording/names.h"
#include "unwind/modules/finder.h"

#include <stdio.h>

#define OPTIONS_SIZE_LIMIT (4 * KIB)

const char *unspool_version(void)
{
	return UNSPOOL_VERSION;
}

const char *unspool_method_name(enum unspool_method method)
{
	return method_name(method);
}

const char *unspool_stop_name(enum unspool_stop stop)
{
	return stop_name(stop);
}

const char *unspool_event_kind_name(enum unspool_event_kind kind)
{
	return event_traits(kind)->name;
}

struct unspool_signal_cause unspool_signal_cause(const struct unspool_sample *sample)
{
	return signal_cause(sample);
}

int options_copy(void *options, size_t size, const void *given, struct unspool_error *error)
{
	if (!given)
		return 0;

	size_t given_size = *(const size_t *)given;

	if (given_size < sizeof(given_size) || given_size > OPTIONS_SIZE_LIMIT)
		return fail_usage(error,
				  "the options' size is unset; set it to that of their struct");
	for (size_t at = size; at < given_size; at++)
		if (((const uint8_t *)given)[at])
			return fail_usage(error,
					  "an option is set that only a newer libunspool has");
	memcpy(options, given, MIN(size, given_size));
	return 0;
}

int unspool_new(const struct unspool_options *given, struct unspool **result,
		struct unspool_error *error)
{
	struct unspool_options options = {0};

	*result = NULL;
	TRY(options_copy(&options, sizeof(options), given, error));
	struct unspool *session = calloc(1, sizeof(*session));

	TRY_ALLOC(session, error);
	session->flags = options.flags;
	session->engine = options.engine;
	pthread_mutex_init(&session->lock, NULL);
	pool_init(&session->pool, options.threads);

	int status = catalog_init(&session->catalog, &options, error);

	if (status < 0)
		unspool_free(session);
	else
		*result = session;
	return status;
}

void unspool_free(struct unspool *session)
{
	if (!session)
		return;
	pool_destroy(&session->pool);
	vector_for_each (unwinder, &session->idle_unwinders)
		unwinder_free(*unwinder);
	free(session->idle_unwinders.items);
	inspector_free(&session->idle_inspector);
	catalog_free(&session->catalog);
	pthread_mutex_destroy(&session->lock);
	free(session);
}

struct unwinder *session_borrow_unwinder(struct unspool *session)
{
	struct unwinder *unwinder = NULL, **chosen = NULL;

	pthread_mutex_lock(&session->lock);
	/* The one that this thread had last is still in its processor's caches. */
	vector_for_each (idle, &session->idle_unwinders)
		if (!chosen || pthread_equal((*idle)->user, pthread_self()))
			chosen = idle;
	if (chosen) {
		unwinder = *chosen;
		*chosen = session->idle_unwinders.items[--session->idle_unwinders.count];
	}
	pthread_mutex_unlock(&session->lock);
	return unwinder ?: unwinder_new(session->flags);
}

void session_return_unwinder(struct unspool *session, struct unwinder *unwinder)
{
	unwinder->user = pthread_self();
	pthread_mutex_lock(&session->lock);
	if (!vector_push(&session->idle_unwinders, unwinder))
		unwinder_free(unwinder);
	pthread_mutex_unlock(&session->lock);
}

void session_swap_inspector(struct unspool *session, struct inspector *inspector)
{
	const struct inspector given = *inspector;

	pthread_mutex_lock(&session->lock);
	*inspector = session->idle_inspector;
	session->idle_inspector = given;
	pthread_mutex_unlock(&session->lock);
}

/* The rest tells whether the files that a module could be found in have changed. */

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

struct fingerprint {
	struct search_path *search;
	uint64_t value;
};

static void mix_file(struct fingerprint *fingerprint, const char *path)
{
	uint64_t own = search_path_fingerprint(fingerprint->search, path);

	if (own)
		fingerprint->value = hash_mix(fingerprint->value, own);
}

static int mix_split(void *fingerprint, const char *path, const struct blob *content,
		     struct unspool_error *error)
{
	(void)content;
	(void)error;
	mix_file(fingerprint, path);
	return 0;
}

/* Only the DWARF names its supplement and its .dwo files, so a file that has any is opened. */
static int mix_candidate(struct fingerprint *fingerprint, const struct unspool_module *module,
			 const char *path, struct unspool_error *error)
{
	struct search_path *search = fingerprint->search;
	CLEANUP(module_files_close) struct module_files files = {0};
	const struct unspool_map map = {.path = module->path, .id = module->id};
	struct debug_info *info = NULL;
	char package[PATH_MAX];

	/* The package of split DWARF for both `program` and `program.debug` is `program.dwp`. */
	snprintf(package, sizeof(package), "%.*s.dwp",
		 (int)(strlen(path) - (ends_with(path, ".debug") ? strlen(".debug") : 0)), path);
	mix_file(fingerprint, path);
	mix_file(fingerprint, package);
	error->status = 0;
	if (search_path_open(search, path, NULL, &files.binary, error) < 0 ||
	    !elf_image_has_dwarf(&files.binary.image) ||
	    debug_files_find(search, &map, &files, error) < 0)
		return error_is_fatal(error) ? error->status : 0;
	if (files.supplement.path)
		mix_file(fingerprint, files.supplement.path);
	/* Skeletons always need this section. */
	if (elf_image_section(&files.binary.image, ".debug_addr"))
		TRY(module_files_open_dwarf(&files, search->uses_host, &info, error));

	int status = info ? debug_info_visit_splits(info, mix_split, fingerprint, error) : 0;

	debug_info_free(info);
	return status;
}

static int make_fingerprint(struct search_path *search, const struct unspool_module *module,
			    uint64_t key, uint64_t *fingerprint, struct unspool_error *error)
{
	CLEANUP(candidates_free) struct candidates candidates = {0};
	struct fingerprint mixed = {search, 0};

	TRY(list_candidates(search, module, &candidates, error));
	vector_for_each (path, &candidates.paths)
		TRY(mix_candidate(&mixed, module, *path, error));
	*fingerprint = mixed.value | 1;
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

	int status = *fingerprint ? 0 : make_fingerprint(search, module, key, fingerprint, error);

	pthread_mutex_unlock(&search->lock);
	return status;
}
