/* Fetches files by build ID from the servers in DEBUGINFOD_URLS, into libdebuginfod's cache. */
#ifndef UNWIND_MODULES_DEBUGINFOD_H
#define UNWIND_MODULES_DEBUGINFOD_H

#include "formats/base/error.h"

#include <elfutils/debuginfod.h>

/* All zeroes is one that fetches nothing. For one thread at a time. */
struct debuginfod {
	void *library;
	debuginfod_client *client;
	typeof(debuginfod_end) *end;
	typeof(debuginfod_find_executable) *find_executable, *find_debuginfo;
};

/* Does nothing unless DEBUGINFOD_URLS is set. Call debuginfod_close even if this fails. */
int debuginfod_open(struct debuginfod *fetcher, struct unspool_error *error);

/* The path of the fetched file, which the caller frees, or NULL. */
char *debuginfod_fetch(const struct debuginfod *fetcher, const struct unspool_id *id,
		       bool debug_file);

void debuginfod_close(struct debuginfod *fetcher);

#endif
