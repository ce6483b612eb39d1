#include "formats/base/cache.h"

#include "formats/base/output.h"
#include "formats/base/table.h"

#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/resource.h>
#include <time.h>

#define TOTAL_LIMIT (256 * MIB)
#define UNUSED_SECONDS (7 * 24 * 60 * 60)

static bool is_own(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && status.st_uid == geteuid();
}

/* Under sudo the home may be another user's, and nothing is left there. */
static void make_folder(const char *path)
{
	AUTO_FREE char *copy = strdup(path);

	if (copy && (geteuid() || is_own(dirname(copy))))
		mkdir(path, 0700);
}

static bool find_path(char path[PATH_MAX], const char *name, bool makes_folders)
{
	const char *chosen = secure_getenv("XDG_CACHE_HOME");
	const bool is_chosen = chosen && *chosen == '/';
	const char *base = is_chosen ? chosen : secure_getenv("HOME");
	const char *steps[] = {is_chosen ? "" : "/.cache", "/unspool"};

	if (!base || *base != '/' || strlen(base) >= PATH_MAX - 2 * NAME_MAX ||
	    (!is_chosen && !is_own(base)))
		return false;

	char *end = stpcpy(path, base);

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		end = stpcpy(end, steps[i]);
		if (makes_folders)
			make_folder(path);
		if (!is_own(path))
			return false;
	}
	snprintf(end, NAME_MAX, "/%s", name);
	return true;
}

struct cursor cache_load(const char *name, uint64_t key, struct blob *file)
{
	struct unspool_error ignored;
	struct stat status;
	char path[PATH_MAX];
	AUTO_CLOSE int fd =
		find_path(path, name, false) ? file_open_regular(path, &status, &ignored) : -1;

	if (fd < 0 || status.st_uid != geteuid() ||
	    (uint64_t)status.st_size - sizeof(key) > CACHE_ENTRY_LIMIT ||
	    blob_map(file, fd, path, (size_t)status.st_size, &ignored) < 0)
		return (struct cursor){0};

	const size_t size = file->size - sizeof(key);

	if (size && load_u64(file->data + size) == hash_bytes(key, file->data, size))
		return cursor_over(file->data, size);
	blob_free(file);
	return (struct cursor){0};
}

/* The folder may be a link to one that holds more. The latter are left by runs that were killed. */
static bool may_be_removed(const char *name)
{
	return starts_with(name, CACHED_SECTION) || starts_with(name, ".unspool-");
}

/* Returns the bytes that stay beside the entry at `path`. */
static uint64_t remove_unused(const char *path)
{
	const char *own = path_base(path);
	AUTO_FREE char *name = strndup(path, (size_t)(own - path));
	DIR *folder = name ? opendir(name) : NULL;
	const time_t oldest = time(NULL) - UNUSED_SECONDS;
	uint64_t total = 0;
	struct stat status;

	if (!folder)
		return TOTAL_LIMIT;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (may_be_removed(entry->d_name) && strcmp(entry->d_name, own) != 0 &&
		    fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    (MAX(status.st_atime, status.st_mtime) >= oldest ||
		     unlinkat(dirfd(folder), entry->d_name, 0) < 0))
			total += (uint64_t)status.st_size;
	closedir(folder);
	return total;
}

void cache_save(const char *name, uint64_t key, struct cursor content)
{
	const size_t size = cursor_left(&content);
	CLEANUP(output_close) struct output output = {0};
	struct unspool_error ignored;
	struct rlimit limit;
	char path[PATH_MAX];

	/* To write past the limit on a file's size is a fatal signal. */
	if (size > CACHE_ENTRY_LIMIT || getrlimit(RLIMIT_FSIZE, &limit) < 0 ||
	    size + sizeof(key) > limit.rlim_cur || !find_path(path, name, true) ||
	    (starts_with(name, CACHED_SECTION) && remove_unused(path) + size > TOTAL_LIMIT))
		return;

	const uint64_t checksum = hash_bytes(key, content.at, size);

	/* If two runs do this at once, the checksum tells what came of it. */
	if (output_open_alone(&output, path, OUTPUT_PRIVATE, &ignored) == 0 &&
	    file_write(output.fd, path, content.at, size, &ignored) == 0 &&
	    file_write(output.fd, path, &checksum, sizeof(checksum), &ignored) == 0)
		output_commit(&output, &ignored);
}
