#include "unwind/analysis/own_code.h"

#include "formats/base/file.h"

#include <strings.h>

bool event_ends_in_system(const struct profile_event *event)
{
	return event->unit == UNSPOOL_UNIT_BLOCKED_NS || event->unit == UNSPOOL_UNIT_RUNNABLE_NS ||
	       strcasecmp(event->name, "alloc") == 0 || strcasecmp(event->name, "wakeup") == 0 ||
	       strncasecmp(event->name, "syscall:", strlen("syscall:")) == 0;
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	while (*prefixes && !starts_with(text, *prefixes))
		prefixes++;
	return *prefixes;
}

bool location_is_systems(const struct profile *profile, const struct profile_location *location)
{
	static const char *const libraries[] = {
		"libc.so",    "libc-2.",     "libc.musl",   "ld-",	   "[vdso]",
		"libpthread", "librt.so",    "librt-",	    "libstdc++",   "libc++",
		"libgcc_s",   "libjemalloc", "libtcmalloc", "libmimalloc", NULL};
	/* What is linked into the program, or inlined. C reserves the first for the system. */
	static const char *const names[] = {"__",	 "std::",
					    "core::",	 "alloc::",
					    "<std::",	 "<core::",
					    "<alloc::",	 "operator new",
					    "runtime.",	 "runtime/internal/",
					    "internal/", "syscall.",
					    NULL};

	if (location->interpreted || location->jit)
		return false;
	return location->kernel || starts_with_any(location->label, names) ||
	       starts_with_any(path_base(profile->modules.items[location->module].path), libraries);
}
