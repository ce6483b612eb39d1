#include "unwind/variables/libdw.h"

struct libdw_functions libdw;

int libdw_load(struct unspool_error *error)
{
	static const char *const names[] = {LIBDW_FUNCTIONS(LOADED_NAME) NULL};
	static struct loaded_library library = {"libdw.so.1", "reading variables", names,
						.functions = &libdw};

	return library_load(&library, error);
}
