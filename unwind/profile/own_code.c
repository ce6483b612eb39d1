#include "unwind/profile/own_code.h"

#include "formats/base/file.h"

#include <stdio.h>

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	while (*prefixes && !starts_with(text, *prefixes))
		prefixes++;
	return *prefixes;
}

/* In a static program, only their names tell the C library's functions. These are the common ones.
 */
static bool is_known_function(const char *name)
{
	static const char known[] = " malloc calloc realloc reallocarray memalign aligned_alloc "
				    "posix_memalign valloc strdup strndup"
				    " syscall read write pread pwrite pread64 pwrite64 readv "
				    "writev open open64 openat close fsync fdatasync"
				    " ioctl fcntl mmap munmap poll ppoll select pselect epoll_wait "
				    "epoll_pwait accept accept4 connect"
				    " send sendto sendmsg recv recvfrom recvmsg sleep usleep "
				    "nanosleep clock_nanosleep pause"
				    " sched_yield wait4 waitpid sigsuspend sigtimedwait fopen "
				    "fread fwrite fflush fgets ";
	char spaced[24];

	return (size_t)snprintf(spaced, sizeof(spaced), " %s ", name) < sizeof(spaced) &&
	       strstr(known, spaced);
}

bool location_is_systems(const struct profile *profile, const struct profile_location *location)
{
	static const char *const libraries[] = {
		"libc.so",    "libc-2.",     "libc.musl",   "ld-",	   "[vdso]",
		"libpthread", "librt.so",    "librt-",	    "libstdc++",   "libc++",
		"libgcc_s",   "libjemalloc", "libtcmalloc", "libmimalloc", NULL};
	/* What is linked into the program, or inlined. C reserves the first for the system. */
	static const char *const names[] = {
		"__",	     "std::",	 "core::",	 "alloc::",  "<std::",
		"<core::",   "<alloc::", "operator new", "runtime.", "runtime/internal/",
		"internal/", "syscall.", "pthread_",	 "sem_",     "_IO_",
		NULL};

	if (location->interpreted || location->jit)
		return false;
	return location->kernel || starts_with_any(location->label, names) ||
	       is_known_function(location->label) ||
	       starts_with_any(path_base(profile->modules.items[location->module].path), libraries);
}
