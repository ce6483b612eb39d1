/* perf's build-ID cache, where perf record and perf archive leave copies of what was running. */
#ifndef FORMATS_IN_PERF_CACHE_H
#define FORMATS_IN_PERF_CACHE_H

#include "formats/base/id.h"

#include <limits.h>

/* Where the cache would have `name` ("/elf", "/vdso", "/debug", "/kallsyms") of a build, if
 * anywhere. */
bool perf_cache_path(const struct unspool_id *id, const char *name, char path[PATH_MAX]);

#endif
