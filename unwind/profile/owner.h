/*
 * Whose code is this? Rankings and crash signatures both look past what is not the program's.
 *
 * To teach them a library or a function, add its pattern to a row in owner.c. People store
 * signatures and rankings, so each row says which of the two it holds for.
 */
#ifndef UNWIND_PROFILE_OWNER_H
#define UNWIND_PROFILE_OWNER_H

#include "unwind/profile/profile.h"

enum code_owner {
	OWNER_PROGRAM,
	OWNER_LANGUAGE, /* its library or runtime */
	OWNER_SYSTEM,	/* the kernel, the C library, the loader or an allocator */
};

enum owner_purpose {
	FOR_RANKING = 1,   /* programs wait, allocate and make calls in it */
	FOR_SIGNATURE = 2, /* programs end in it */
};

/* Of native code outside the kernel. */
enum code_owner code_owner(const char *function, const char *module_path,
			   enum owner_purpose purpose);

/* For a ranking. */
enum code_owner location_owner(const struct profile *profile,
			       const struct profile_location *location);

#endif
