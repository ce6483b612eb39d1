/* Which processes and events a recording's samples are of, and over what time. */
#ifndef UNWIND_ANALYSIS_CENSUS_H
#define UNWIND_ANALYSIS_CENSUS_H

#include "formats/base/arena.h"
#include "formats/base/vector.h"
#include "formats/types.h"

/* A process under one name, or an event. */
struct census_entry {
	const char *name;
	uint32_t pid;
	uint64_t samples;
};

struct census_list {
	VECTOR(struct census_entry) list;
	struct table index;
};

/* All zeroes is an empty one. */
struct census {
	struct census_list processes, events;
	struct strings strings;
	uint64_t first_ns, last_ns;
	uint64_t first_date_ns, last_date_ns; /* 0 if unknown */
};

/* False if memory ran out. */
bool census_add(struct census *census, const struct unspool_stack *stack);

/* Puts the busiest process first. Nothing may be added afterwards. */
void census_sort(struct census *census);

void census_free(struct census *census);

#endif
