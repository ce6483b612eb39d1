#include "unwind/api/session.h"

#include "formats/recording/names.h"
#include "unwind/stack/unwinder.h"

#define DEFAULT_CACHE_SIZE (256 * MIB)
/* Each keeps a few mappings, of which Linux allows a process 65,530. */
#define MODULE_LIMIT 4096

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

int options_copy(void *options, size_t size, const void *given, struct unspool_error *error)
{
	size_t given_size = given ? *(const size_t *)given : 0;

	if (given && (given_size < sizeof(given_size) || given_size > size))
		return fail_usage(error,
				  "the options' size is unset, or that of a newer libunspool");
	if (given)
		memcpy(options, given, given_size);
	return 0;
}

int unspool_new(const struct unspool_options *given, struct unspool **result,
		struct unspool_error *error)
{
	struct unspool_options options = {0};

	*result = NULL;
	TRY(options_copy(&options, sizeof(options), given, error));
	struct unspool *session = calloc(1, sizeof(*session));

	if (!session)
		return fail_memory(error);
	session->flags = options.flags;
	session->engine = options.engine;

	session->cache_size = options.cache_size ?: DEFAULT_CACHE_SIZE;
	pthread_mutex_init(&session->lock, NULL);
	pool_init(&session->pool, options.threads);

	int status = search_path_init(&session->search, &options, error);

	if (status < 0)
		unspool_free(session);
	else
		*result = session;
	return status;
}

static void let_go(struct finder *finder)
{
	if (finder && --finder->holders == 0)
		finder_free(finder);
}

void unspool_free(struct unspool *session)
{
	if (!session)
		return;
	pool_destroy(&session->pool);
	vector_for_each (unwinder, &session->idle_unwinders)
		unwinder_free(*unwinder);
	free(session->idle_unwinders.items);
	let_go(session->finder);
	search_path_free(&session->search);
	pthread_mutex_destroy(&session->lock);
	free(session);
}

static bool is_worn_out(const struct unspool *session, const struct finder *finder)
{
	return session_finder_is_full(session, finder) || finder->module_count > MODULE_LIMIT ||
	       finder->module_bytes > 4 * session->cache_size;
}

struct finder *session_hold_finder(struct unspool *session)
{
	pthread_mutex_lock(&session->lock);
	if (!session->finder || is_worn_out(session, session->finder)) {
		let_go(session->finder);
		session->finder = finder_new(&session->search);
	}

	struct finder *finder = session->finder;

	if (finder)
		finder->holders++;
	pthread_mutex_unlock(&session->lock);
	return finder;
}

void session_release_finder(struct unspool *session, struct finder *finder)
{
	pthread_mutex_lock(&session->lock);
	let_go(finder);
	pthread_mutex_unlock(&session->lock);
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
	return unwinder ?: unwinder_new();
}

void session_return_unwinder(struct unspool *session, struct unwinder *unwinder)
{
	unwinder->user = pthread_self();
	pthread_mutex_lock(&session->lock);
	if (!vector_push(&session->idle_unwinders, unwinder))
		unwinder_free(unwinder);
	pthread_mutex_unlock(&session->lock);
}
