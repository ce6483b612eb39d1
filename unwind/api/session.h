/* What the inputs of a session share. All of these functions are thread-safe. */
#ifndef UNWIND_API_SESSION_H
#define UNWIND_API_SESSION_H

#include "formats/base/pool.h"
#include "unwind/modules/finder.h"

#include <stdatomic.h>

struct unwinder;

struct unspool {
	uint32_t flags;
	enum unspool_engine engine;
	size_t cache_size;
	struct search_path search;
	struct pool pool;
	_Atomic uint32_t space_count;

	pthread_mutex_t lock; /* of the rest */
	struct finder *finder;
	VECTOR(struct unwinder *) idle_unwinders;
};

/*
 * The caches are bounded by starting afresh: once the finder is full the session makes a new one,
 * and the old one goes when its last user has let go of it. NULL if memory ran out.
 */
struct finder *session_hold_finder(struct unspool *session);
void session_release_finder(struct unspool *session, struct finder *finder);

static inline bool session_finder_is_full(const struct unspool *session,
					  const struct finder *finder)
{
	return atomic_load_explicit(&finder->cached_bytes, memory_order_relaxed) >
	       session->cache_size;
}

/* Unwinders are large and their caches worth keeping, so they are passed on. NULL without memory.
 */
struct unwinder *session_borrow_unwinder(struct unspool *session);
void session_return_unwinder(struct unspool *session, struct unwinder *unwinder);

/* Copies a caller's size-prefixed options, which may be NULL or of an older version, into zeroed
 * ones. */
int options_copy(void *options, size_t size, const void *given, struct unspool_error *error);

#endif
