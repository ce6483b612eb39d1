#include "unwind/profile/owner.h"

#include "formats/base/file.h"

#include <fnmatch.h>

#define FOR_BOTH (FOR_RANKING | FOR_SIGNATURE)
#define MODULES(...) true, ((const char *const[]){__VA_ARGS__, NULL})
#define FUNCTIONS(...) false, ((const char *const[]){__VA_ARGS__, NULL})

/* Functions are listed for where they are linked into a program, or inlined. */
static const struct rule {
	enum code_owner owner;
	unsigned purposes;
	bool is_of_modules;
	const char *const *patterns;
} rules[] = {
	{OWNER_SYSTEM, FOR_BOTH, MODULES("libc.so*", "libpthread*")},
	{OWNER_SYSTEM, FOR_RANKING,
	 MODULES("libc-2.*", "libc.musl*", "ld-*", "[[]vdso]*", "librt.so*", "librt-*",
		 "libjemalloc*", "libtcmalloc*", "libmimalloc*")},
	{OWNER_SYSTEM, FOR_SIGNATURE,
	 MODULES("libc-2.*.so", "ld-linux*", "ld-2.*.so", "ld-musl-*", "[[]vdso*")},
	{OWNER_LANGUAGE, FOR_RANKING, MODULES("libstdc++*", "libc++*", "libgcc_s*")},
	{OWNER_LANGUAGE, FOR_SIGNATURE,
	 MODULES("libstdc++.so*", "libc++.so*", "libc++abi.so*", "libc++_shared.so", "libgcc_s.so*",
		 "libunwind.so*", "lib?san.so*", "libubsan.so*")},

	/* C reserves the first. */
	{OWNER_SYSTEM, FOR_BOTH, FUNCTIONS("__*", "malloc", "calloc", "realloc")},
	{OWNER_SYSTEM, FOR_RANKING,
	 FUNCTIONS("pthread_*", "sem_*", "_IO_*", "reallocarray", "memalign", "aligned_alloc",
		   "posix_memalign", "valloc", "strdup", "strndup", "syscall", "read", "write",
		   "pread", "pwrite", "pread64", "pwrite64", "readv", "writev", "open", "open64",
		   "openat", "close", "fsync", "fdatasync", "ioctl", "fcntl", "mmap", "munmap",
		   "poll", "ppoll", "select", "pselect", "epoll_wait", "epoll_pwait", "accept",
		   "accept4", "connect", "send", "sendto", "sendmsg", "recv", "recvfrom", "recvmsg",
		   "sleep", "usleep", "nanosleep", "clock_nanosleep", "pause", "sched_yield",
		   "wait4", "waitpid", "sigsuspend", "sigtimedwait", "fopen", "fread", "fwrite",
		   "fflush", "fgets")},
	{OWNER_SYSTEM, FOR_SIGNATURE,
	 FUNCTIONS("abort", "raise", "gsignal", "kill", "tgkill", "pthread_kill", "_start", "free",
		   "malloc_printerr", "_int_*", "munmap_chunk", "unlink_chunk",
		   "malloc_consolidate", "sysmalloc")},
	{OWNER_LANGUAGE, FOR_BOTH, FUNCTIONS("runtime.*")},
	{OWNER_LANGUAGE, FOR_RANKING,
	 FUNCTIONS("std::*", "core::*", "alloc::*", "<std::*", "<core::*", "<alloc::*",
		   "operator new*", "runtime/internal/*", "internal/*", "syscall.*")},
	{OWNER_LANGUAGE, FOR_SIGNATURE,
	 FUNCTIONS("_Unwind_*", "std::terminate", "std::__throw_*", "std::__glibcxx_assert_fail",
		   "std::rethrow_exception", "core::panicking::*", "std::panicking::*",
		   "std::sys::*", "std::sys_common::*", "std::process::abort", "std::rt::*",
		   "rust_panic*", "rust_begin_unwind", "panic_abort::*", "core::*_failed",
		   "core::*_fail", "core::option::Option::unwrap", "core::option::Option::expect",
		   "core::result::Result::unwrap", "core::result::Result::expect",
		   "core::ops::function::*", "gopanic", "g_assertion_message*",
		   "absl::*log_internal::*", "google::LogMessage*", "faulthandler_*")},
};

/* A pattern starts with two letters as they are, or with "[[]". Comparing those saves the call. */
static bool matches(const char *pattern, const char *text)
{
	return pattern[0] == text[0] && (pattern[1] == text[1] || *pattern == '[') &&
	       fnmatch(pattern, text, 0) == 0;
}

enum code_owner code_owner(const char *function, const char *module_path,
			   enum owner_purpose purpose)
{
	const char *module = path_base(module_path);

	for (const struct rule *rule = rules; rule < rules + ARRAY_SIZE(rules); rule++)
		for (size_t i = 0; (rule->purposes & purpose) && rule->patterns[i]; i++)
			if (matches(rule->patterns[i], rule->is_of_modules ? module : function))
				return rule->owner;
	return OWNER_PROGRAM;
}

enum code_owner location_owner(const struct profile *profile,
			       const struct profile_location *location)
{
	if (location->interpreted || location->jit)
		return OWNER_PROGRAM;
	if (location->kernel)
		return OWNER_SYSTEM;
	return code_owner(location->label, profile->modules.items[location->module].path,
			  FOR_RANKING);
}
