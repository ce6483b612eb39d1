/* Checks what a caller of the library hands in, as a reader would have. */
#ifndef UNWIND_API_CALLER_DATA_H
#define UNWIND_API_CALLER_DATA_H

#include "formats/recording/tasks.h"

int caller_check_sample(const struct unspool_sample *sample, struct unspool_error *error);

/* A map event for a caller's map, whose path may be NULL. */
int caller_map_event(uint32_t pid, const struct unspool_map *map, struct event *event,
		     struct unspool_error *error);

#endif
