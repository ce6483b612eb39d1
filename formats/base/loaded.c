#include "formats/base/loaded.h"

#include <dlfcn.h>
#include <pthread.h>

static int find_functions(struct loaded_library *library, const char *purpose,
			  struct unspool_error *error)
{
	void *handle = dlopen(library->file, RTLD_LAZY | RTLD_NODELETE);
	uint8_t *member = library->functions;

	for (const char *const *name = library->names; *name; name++, member += sizeof(void *)) {
		void *function = handle ? dlsym(handle, *name) : NULL;

		if (!function)
			return fail_usage(error, "%s needs a current %s; install it (%s)", purpose,
					  library->file, dlerror());
		memcpy(member, &function, sizeof(function));
	}
	library->is_loaded = true;
	return 0;
}

int library_load(struct loaded_library *library, const char *purpose, struct unspool_error *error)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&lock);

	int status = library->is_loaded ? 0 : find_functions(library, purpose, error);

	pthread_mutex_unlock(&lock);
	return status;
}
