/* Fetches files by build ID from the servers in DEBUGINFOD_URLS, into libdebuginfod's cache. */
#ifndef UNWIND_MODULES_DEBUGINFOD_H
#define UNWIND_MODULES_DEBUGINFOD_H

#include "formats/base/error.h"
#include "formats/base/table.h"

#include <elfutils/debuginfod.h>

/* All zeroes is one that fetches nothing. For one thread at a time. */
struct debuginfod {
	debuginfod_client *client;
	struct table failures; /* messages by request, so that no timeout is waited for twice */
};

/* Does nothing unless DEBUGINFOD_URLS is set. Call debuginfod_close even if this fails. */
int debuginfod_open(struct debuginfod *fetcher, struct unspool_error *error);

/*
 * Sets *path to the fetched file, which the caller frees, or to NULL if the servers say that they
 * don't have it. Any other outcome is a failure.
 */
int debuginfod_fetch(struct debuginfod *fetcher, const struct unspool_id *id, bool debug_file,
		     char **path, struct unspool_error *error);

void debuginfod_close(struct debuginfod *fetcher);

#endif
