/* What a place in a module is called: its function, source line and inlined calls. */
#ifndef UNWIND_MODULES_SITES_H
#define UNWIND_MODULES_SITES_H

#include "unwind/modules/module.h"

struct site {
	uint64_t start;		      /* of the function, or the place itself if that is unknown */
	uint64_t name_key;	      /* of start and the functions, with UNSPOOL_KEY_BY_NAME */
	uint32_t count;		      /* at least 1 */
	struct source_frame frames[]; /* demangled; the real frame is last */
};

/*
 * flags are the session's enum unspool_flags, and must be the same in every call on a module. The
 * site lives as long as the module. Thread-safe.
 */
int module_site(struct module *module, struct place place, uint32_t flags, const struct site **site,
		struct unspool_error *error);

#endif
