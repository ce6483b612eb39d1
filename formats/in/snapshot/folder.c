#include "formats/in/snapshot/folder.h"

#include <stdio.h>

enum presence snapshot_find_member(const struct snapshot_folder *folder, const char *name,
				   const char *suffix, struct member *member)
{
	const struct reader *reader = folder->reader;
	char path[PATH_MAX];

	member->packed = NULL;
	if (reader->packed_folder) {
		snprintf(path, sizeof(path), "%s%s", name, suffix);
		member->packed = bundle_find(&reader->bundle, reader->packed_folder, path);
		return member->packed ? PRESENT : ABSENT;
	}
	if ((size_t)snprintf(path, sizeof(path), "%s/%s%s", folder->path, name, suffix) >=
		    sizeof(path) ||
	    !realpath(path, member->path) || stat(member->path, &member->status) < 0)
		return ABSENT;
	return starts_with(member->path, folder->path) && member->path[strlen(folder->path)] == '/'
		       ? PRESENT
		       : OUTSIDE;
}

int snapshot_open_member(const struct snapshot_folder *folder, const char *name,
			 struct member *member, struct unspool_error *error)
{
	enum presence presence = snapshot_find_member(folder, name, "", member);

	if (presence == ABSENT)
		return fail(error,
			    "%s is missing; a snapshot needs regs.txt, maps.txt and stack.data",
			    name);
	if (presence == OUTSIDE)
		return fail(error,
			    "%s is a link that leads out of the folder; put a copy in its place",
			    name);
	if (!member->packed)
		return file_open_regular(member->path, &member->status, error);

	int fd = bundle_extract(&folder->reader->bundle, member->packed, error);

	if (fd >= 0 && fstat(fd, &member->status) < 0) {
		close(fd);
		return fail_errno(error, "%s", name);
	}
	return fd;
}
