/*
 * Libraries that are loaded when they are first needed, so that callers need not link them. Each
 * has a macro that applies its argument to the name of each function that is used.
 */
#ifndef FORMATS_BASE_LOADED_H
#define FORMATS_BASE_LOADED_H

#include "formats/base/error.h"

#define LOADED_QUOTED(name) #name
#define LOADED_NAME(name) LOADED_QUOTED(name),
#define LOADED_MEMBER(name) typeof(name) *name; /* NOLINT(bugprone-macro-parentheses) */

struct loaded_library {
	const char *file;
	const char *const *names; /* then NULL */
	void *functions;	  /* a struct with a member for each */
	bool is_loaded;
};

/* Defines NAME, a struct of the functions, and NAME_file for library_load. */
#define LOADED_LIBRARY(name, file, FUNCTIONS)            \
	static struct {                                  \
		FUNCTIONS(LOADED_MEMBER)                 \
	} name; /* NOLINT(bugprone-macro-parentheses) */ \
	static struct loaded_library name##_file = {     \
		file, (const char *const[]){FUNCTIONS(LOADED_NAME) NULL}, &(name), false}

/*
 * Any thread may call it, and must before it uses the functions. The library stays for ever.
 * `purpose` is what needs it, for the error.
 */
int library_load(struct loaded_library *library, const char *purpose, struct unspool_error *error);

#endif
