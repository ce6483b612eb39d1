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

#endif
