/* The files of an Android offline snapshot, on disk or in an archive. */
#ifndef FORMATS_IN_SNAPSHOT_FOLDER_H
#define FORMATS_IN_SNAPSHOT_FOLDER_H

#include "formats/in/reader.h"

#include <limits.h>

struct snapshot_folder {
	const struct reader *reader;
	char path[PATH_MAX]; /* like a member's; unused in an archive */
};

/* A file in the folder. */
struct member {
	char path[PATH_MAX]; /* absolute, and free of links */
	struct stat status;
	const struct bundle_member *packed; /* in the place of those two, in an archive */
};

enum presence {
	ABSENT,
	OUTSIDE,
	PRESENT
};

/* A snapshot comes from someone else, so it matters whether ".." or a link leads out of it. */
enum presence snapshot_find_member(const struct snapshot_folder *folder, const char *name,
				   const char *suffix, struct member *member);

/* Returns a descriptor, unless the name leads out of the folder. */
int snapshot_open_member(const struct snapshot_folder *folder, const char *name,
			 struct member *member, struct unspool_error *error);

#endif
