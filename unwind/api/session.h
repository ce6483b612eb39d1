/* What the inputs of a session share. All of these functions are thread-safe. */
#ifndef UNWIND_API_SESSION_H
#define UNWIND_API_SESSION_H

#include "formats/base/pool.h"
#include "unwind/modules/catalog.h"
#include "unwind/stack/unwinder.h"
#include "unwind/variables/activation.h"

struct unspool {
	uint32_t flags;
	enum unspool_engine engine;
	struct catalog catalog;
	struct pool pool;

	pthread_mutex_t lock; /* of the rest */
	VECTOR(struct unwinder *) idle_unwinders;
	struct inspector idle_inspector;
};

/* Unwinders are large and their caches worth keeping, so they are passed on. NULL without memory.
 */
struct unwinder *session_borrow_unwinder(struct unspool *session);
void session_return_unwinder(struct unspool *session, struct unwinder *unwinder);

/* Opened DWARF is passed on too: trades an inspector, which may be new, for the idle one. */
void session_swap_inspector(struct unspool *session, struct inspector *inspector);

/*
 * Copies a caller's size-prefixed options into zeroed ones. They may be NULL, of an older version,
 * or of a newer one if all that is new is zero.
 */
int options_copy(void *options, size_t size, const void *given, struct unspool_error *error);

#endif
