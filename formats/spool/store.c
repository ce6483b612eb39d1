#include "formats/spool/store.h"

#include "formats/base/file.h"
#include "formats/base/id.h"

#include <errno.h>
#include <stdio.h>

int store_prepare(const char *folder, struct unspool_error *error)
{
	char inside[PATH_MAX];

	snprintf(inside, sizeof(inside), "%s/.", folder);
	if ((mkdir(folder, 0777) < 0 && errno != EEXIST) || access(inside, W_OK) < 0)
		return fail_errno(error, "cannot use %s as a store", folder);
	return 0;
}

bool store_path(const char *folder, const struct unspool_id *id, enum store_entry entry,
		char path[PATH_MAX])
{
	static const char *const suffixes[] = {[STORE_FULL] = "elf",
					       [STORE_TABLES] = "tables",
					       [STORE_DEBUG] = "debug",
					       [STORE_DEBUG_TABLES] = "debug-tables"};
	struct unspool_id shortest = id_unpadded(id);

	return id->size &&
	       snprintf(path, PATH_MAX, "%s/%s%s.%s", folder, id->is_hash ? "hash-" : "",
			id_text(&shortest).text, suffixes[entry]) < PATH_MAX;
}

static bool is_there(const char *folder, const struct unspool_id *id, enum store_entry entry)
{
	char path[PATH_MAX];
	struct stat status;

	return store_path(folder, id, entry, path) && lstat(path, &status) == 0 &&
	       S_ISREG(status.st_mode);
}

bool store_has(const char *folder, const struct unspool_id *id, enum store_entry entry)
{
	return is_there(folder, id, entry) ||
	       (entry == STORE_TABLES && is_there(folder, id, STORE_FULL)) ||
	       (entry == STORE_DEBUG_TABLES && is_there(folder, id, STORE_DEBUG));
}

int store_write(struct output *output, const char *path, mode_t mode, uint64_t size,
		const struct unspool_span *parts, size_t part_count, struct unspool_error *error)
{
	TRY(output_open_replacement(output, path, mode, error));
	for (size_t i = 0; i < part_count; i++) {
		if (lseek(output->fd, (off_t)parts[i].address, SEEK_SET) < 0)
			return fail_errno(error, "cannot write %s", path);
		TRY(file_write(output->fd, path, parts[i].data, parts[i].size, error));
	}
	/* An entry is never written again, so a power cut must not leave one that is empty. */
	if (ftruncate(output->fd, (off_t)size) < 0 || fsync(output->fd) < 0)
		return fail_errno(error, "cannot write %s", path);
	return 0;
}
