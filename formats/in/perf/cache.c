#include "formats/in/perf/cache.h"

#include <stdio.h>

bool perf_cache_path(const struct unspool_id *id, const char *name, char path[PATH_MAX])
{
	const char *chosen = secure_getenv("PERF_BUILDID_DIR"), *home = secure_getenv("HOME");
	struct id_text hex = id_text(id);

	if (id->size < 2 || (!chosen && !home))
		return false;
	return snprintf(path, PATH_MAX, "%s%s/.build-id/%.2s/%s%s", chosen ?: home,
			chosen ? "" : "/.debug", hex.text, hex.text + 2, name) < PATH_MAX;
}
