#include "capture/triggers/return_safety.h"

#define THROWING_WAY_OUT                                                                          \
	"time a system call or a C library's function, or give --unsafe-returns if no exception " \
	"can pass through it"

static bool mentions(const struct binary *binary, const char *text)
{
	return memmem(binary->file.data, binary->file.size, text, strlen(text));
}

/* By texts, as those outlast the stripping of a static program. */
int check_returns_in(const struct binary *binary, const struct options *options,
		     struct unspool_error *error)
{
	static const char *const signs[] = {"__gxx_personality_",
					    "__cxa_throw",
					    "libstdc++.so",
					    "libc++.so",
					    "terminate called after throwing",
					    "terminating due to",
					    "rust_eh_personality",
					    "/rustc/"};

	if (mentions(binary, "\xff Go buildinf:"))
		return fail(error,
			    "%s has Go code, which a return probe crashes; leave out --returns, or "
			    "time its system calls",
			    binary->path);
	for (size_t i = 0; !options->unsafe_returns && i < ARRAY_SIZE(signs); i++)
		if (mentions(binary, signs[i]))
			return fail(error,
				    "%s has C++ or Rust code, and an exception that met a return "
				    "probe would end the program; " THROWING_WAY_OUT,
				    binary->path);
	return 0;
}

static const char *name_among(const struct binary *binary, uint64_t address,
			      const char *const *names)
{
	for (GElf_Sym symbol; *names; names++)
		for (struct symbol_search search = {.binary = binary, .name = *names};
		     symbol_search_next(&search, &symbol);)
			if (symbol.st_value == address)
				return *names;
	return NULL;
}

int check_returns_of(const struct binary *binary, uint64_t address, const struct options *options,
		     struct unspool_error *error)
{
	static const char *const reading[] = {"setjmp",
					      "_setjmp",
					      "__sigsetjmp",
					      "sigsetjmp",
					      "getcontext",
					      "swapcontext",
					      "vfork",
					      "dlopen",
					      "dlmopen",
					      "dlsym",
					      "dlvsym",
					      "backtrace",
					      "_start",
					      "_Unwind_RaiseException",
					      "_Unwind_Resume",
					      "_Unwind_ForcedUnwind",
					      "_Unwind_Backtrace",
					      NULL};
	static const char *const calling_back[] = {
		"qsort",	   "qsort_r", "bsearch", "pthread_once", "call_once",
		"dl_iterate_phdr", "ftw",     "nftw",	 "scandir",	 "tsearch",
		"tfind",	   "twalk",   NULL};
	const char *name = name_among(binary, address, reading);

	if (name)
		return fail(error,
			    "%s depends on its return address, which a return probe replaces; "
			    "leave out --returns, or time its caller",
			    name);
	name = options->unsafe_returns ? NULL : name_among(binary, address, calling_back);
	return name ? fail(error,
			   "%s calls back, and an exception that met a return probe would end the "
			   "program; " THROWING_WAY_OUT,
			   name)
		    : 0;
}
