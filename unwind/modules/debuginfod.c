#include "unwind/modules/debuginfod.h"

#include <dlfcn.h>

int debuginfod_open(struct debuginfod *fetcher, struct unspool_error *error)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);

	if (!urls || !urls[strspn(urls, " ")])
		return 0;
	/* Not linked: it brings curl and TLS, which would triple the time that every run takes to
	 * start. */
	fetcher->library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY | RTLD_NODELETE);
	if (!fetcher->library)
		return fail_usage(
			error, "DEBUGINFOD_URLS is set, but %s; install libdebuginfod, or unset it",
			dlerror());

	typeof(debuginfod_begin) *begin = dlsym(fetcher->library, "debuginfod_begin");

	fetcher->end = dlsym(fetcher->library, "debuginfod_end");
	fetcher->find_executable = dlsym(fetcher->library, "debuginfod_find_executable");
	fetcher->find_debuginfo = dlsym(fetcher->library, "debuginfod_find_debuginfo");
	fetcher->client = begin();
	return fetcher->client ? 0 : fail_memory(error);
}

char *debuginfod_fetch(const struct debuginfod *fetcher, const struct unspool_id *id,
		       bool debug_file)
{
	char *path = NULL;

	if (!fetcher->client || !id->size || id->is_hash)
		return NULL;

	AUTO_CLOSE int fd = (debug_file ? fetcher->find_debuginfo : fetcher->find_executable)(
		fetcher->client, id->bytes, id->size, &path);

	return fd < 0 ? NULL : path;
}

void debuginfod_close(struct debuginfod *fetcher)
{
	if (fetcher->client)
		fetcher->end(fetcher->client);
	if (fetcher->library)
		dlclose(fetcher->library);
}
