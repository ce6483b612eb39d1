#include "unwind/cli/files/folders.h"

#include "formats/base/file.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <stdio.h>

static int compare_names(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool holds(const char *folder, const char *name)
{
	char path[PATH_MAX];

	return snprintf(path, sizeof(path), "%s/%s", folder, name) < (int)sizeof(path) &&
	       access(path, F_OK) == 0;
}

/* An Android snapshot, or what perf record --threads writes. */
static bool is_recording_folder(const char *path)
{
	return holds(path, "regs.txt") || (holds(path, "data") && holds(path, "data.0"));
}

static bool is_same(const struct stat *a, const char *path)
{
	struct stat b;

	return path && stat(path, &b) == 0 && a->st_dev == b.st_dev && a->st_ino == b.st_ino;
}

static bool is_listed_file(const struct tree *tree, const char *path)
{
	struct stat status;

	return stat(path, &status) < 0 ? tree->lists_unreadable : S_ISREG(status.st_mode);
}

static int visit(struct tree *tree, FTS *walk, FTSENT *entry, const char *skipped,
		 struct unspool_error *error)
{
	bool is_root = entry->fts_level == FTS_ROOTLEVEL, is_folder = entry->fts_info == FTS_D;

	if (!is_root &&
	    (entry->fts_name[0] == '.' || (is_folder && is_same(entry->fts_statp, skipped))))
		return fts_set(walk, entry, FTS_SKIP);
	errno = entry->fts_errno;
	if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR) {
		if (is_root || !tree->lists_unreadable)
			return fail_errno(error, "cannot read %s", entry->fts_path);
	} else if (is_folder ? !is_recording_folder(entry->fts_path)
			     : !is_listed_file(tree, entry->fts_path)) {
		return 0;
	}
	fts_set(walk, entry, FTS_SKIP);

	size_t size = entry->fts_pathlen;

	while (size > 1 && entry->fts_path[size - 1] == '/')
		size--;

	const char *path = arena_text(&tree->arena, entry->fts_path, size);

	return path && vector_push(&tree->paths, path) ? 0 : fail_memory(error);
}

int tree_add(struct tree *tree, const char *root, const char *skipped, struct unspool_error *error)
{
	FTS *walk = fts_open((char *[]){(char *)root, NULL},
			     FTS_COMFOLLOW | FTS_PHYSICAL | FTS_NOCHDIR, compare_names);
	int status = 0;

	if (!walk)
		return fail_errno(error, "cannot read %s", root);
	for (FTSENT *entry; status == 0 && (entry = fts_read(walk));)
		status = visit(tree, walk, entry, skipped, error);
	if (status == 0 && errno)
		status = fail_errno(error, "cannot read %s", root);
	fts_close(walk);
	return status;
}

/* Takes off an ending such as ".xz", and tells whether there was one. */
static bool strip_compression(char *name)
{
	static const char *const endings[] = {".gz", ".zst",  ".xz",  ".lz4", ".bz2", ".zip",
					      ".lz", ".lzma", ".lzo", ".7z",  ".rar", ".Z"};

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		if (ends_with(name, endings[i])) {
			name[strlen(name) - strlen(endings[i])] = 0;
			return true;
		}
	}
	return false;
}

bool is_named_as_recording(const char *path)
{
	char name[NAME_MAX + 1];

	snprintf(name, sizeof(name), "%s", path_base(path));
	/* systemd-coredump's are core.COMMAND.UID.BOOT.PID.TIME. */
	if (strip_compression(name) && fnmatch("core.*.[0-9]*.*.[0-9]*.[0-9]*", name, 0) == 0)
		return true;
	return ends_with(name, ".spool") || ends_with(name, "perf.data") ||
	       ends_with(name, ".core") || ends_with(name, ".dmp") || strcmp(name, "core") == 0;
}

void tree_free(struct tree *tree)
{
	free(tree->paths.items);
	arena_free(&tree->arena);
}
