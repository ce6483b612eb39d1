#ifndef UNWIND_SESSION_H
#define UNWIND_SESSION_H

#include "unwind/modules/finder.h"

#include <stdatomic.h>

struct unspool {
	uint32_t flags;
	enum unspool_engine engine;
	struct finder finder;
	_Atomic uint32_t space_count;
};

/* Copies a caller's size-prefixed options, which may be NULL or of an older version, into zeroed
 * ones. */
int options_copy(void *options, size_t size, const void *given, struct unspool_error *error);

#endif
