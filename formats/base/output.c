#include "formats/base/output.h"

#include "formats/base/file.h"
#include "formats/base/table.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/vfs.h>

#define LINK_LIMIT 40 /* as the kernel's */

static int take_fd(struct output *output, int fd, struct unspool_error *error)
{
	output->fd = fd;
	output->owns_fd = fd >= 0;
	return fd >= 0 ? 0 : fail_errno(error, "cannot write %s", output->name);
}

static int create(const char *name, mode_t mode)
{
	const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
	int fd = open(name, flags, mode);

	return fd < 0 && errno == EEXIST && unlink(name) == 0 ? open(name, flags, mode) : fd;
}

/* Only making a file tells what the umask and its folder's ACL allow. That one stays empty. */
static void choose_access(struct output *output, const char *name)
{
	struct stat model;
	bool replaces = lstat(output->path, &model) == 0 && S_ISREG(model.st_mode);
	AUTO_CLOSE int fd = replaces ? -1 : create(name, OUTPUT_SHARED);

	if (replaces || (fd >= 0 && fstat(fd, &model) == 0))
		output->access = (struct output_access){model.st_mode & OUTPUT_SHARED, replaces,
							model.st_uid, model.st_gid};
}

/* The file is private until then, and stays so as far as this fails. */
static void grant_access(int fd, struct output_access access)
{
	bool same_group = !access.has_owner || fchown(fd, access.user, access.group) == 0 ||
			  fchown(fd, -1, access.group) == 0;

	fchmod(fd, access.mode & (same_group ? 0666 : 0606));
}

static int open_beside(struct output *output, const char *path, mode_t mode, uint64_t tag,
		       struct unspool_error *error)
{
	char name[sizeof(output->temporary)];

	errno = ENAMETOOLONG;
	if (snprintf(output->path, sizeof(output->path), "%s", path) >= (int)sizeof(output->path) ||
	    snprintf(name, sizeof(name), "%.*s.unspool-%016" PRIx64, (int)(path_base(path) - path),
		     path, tag) >= (int)sizeof(name))
		return take_fd(output, -1, error);
	if (mode == OUTPUT_SHARED)
		choose_access(output, name);

	int fd = create(name, mode == OUTPUT_SHARED ? OUTPUT_PRIVATE : mode);

	if (fd >= 0)
		memcpy(output->temporary, name, sizeof(name));
	return take_fd(output, fd, error);
}

static int open_at_random(struct output *output, const char *path, mode_t mode,
			  struct unspool_error *error)
{
	uint64_t random;

	if (getrandom(&random, sizeof(random), 0) < 0)
		return fail_errno(error, "cannot write %s", output->name);
	return open_beside(output, path, mode, random, error);
}

int output_open_replacement(struct output *output, const char *path, mode_t mode,
			    struct unspool_error *error)
{
	*output = (struct output){.name = path};
	return open_at_random(output, path, mode, error);
}

int output_open_alone(struct output *output, const char *path, mode_t mode,
		      struct unspool_error *error)
{
	*output = (struct output){.name = path};
	return open_beside(output, path, mode, hash_text(0, path_base(path)), error);
}

/* Such as /proc/self/fd/3, which stands for an open file and not for a name. */
static bool is_descriptor(const char *link)
{
	AUTO_CLOSE int fd = open(link, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct statfs system;

	return fd >= 0 && fstatfs(fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/*
 * Follows links to the name that they end at, which need not exist. Returns 1 if there is one, 0
 * if they lead to a descriptor, and -1 with errno set on failure.
 */
static int follow_links(const char *path, char name[PATH_MAX])
{
	char target[PATH_MAX];
	size_t kept = 0;

	for (int hops = 0; hops <= LINK_LIMIT; hops++) {
		errno = ENAMETOOLONG;
		if (snprintf(name + kept, PATH_MAX - kept, "%s", path) >= (int)(PATH_MAX - kept))
			return -1;

		ssize_t size = readlink(name, target, sizeof(target) - 1);

		if (size < 0 || is_descriptor(name))
			return size < 0;
		target[size] = 0;
		path = target;
		kept = *target == '/' ? 0 : (size_t)(path_base(name) - name);
	}
	errno = ELOOP;
	return -1;
}

static int open_any(struct output *output, const char *path, mode_t mode,
		    struct unspool_error *error)
{
	struct stat status;
	char name[PATH_MAX];

	*output = (struct output){.fd = STDOUT_FILENO, .name = "standard output"};
	if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
		return 0;
	output->name = path;

	/* This also fails for a link that the kernel forbids us to follow, as another's in /tmp. */
	bool exists = stat(path, &status) == 0;

	if (!exists && errno != ENOENT)
		return take_fd(output, -1, error);
	if (exists && !S_ISREG(status.st_mode))
		return take_fd(output, open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY), error);

	int named = follow_links(path, name);

	if (named > 0)
		return open_at_random(output, name, mode, error);
	return take_fd(output, named < 0 ? -1 : open(path, O_WRONLY | O_APPEND | O_CLOEXEC), error);
}

int output_open(struct output *output, const char *path, mode_t mode, struct unspool_error *error)
{
	struct stat status;

	TRY(open_any(output, path, mode, error));
	output->is_redirected = !*output->temporary && fstat(output->fd, &status) == 0 &&
				S_ISREG(status.st_mode) && !status.st_size;
	if (mode == OUTPUT_PRIVATE)
		output_keep_private(output);
	return 0;
}

void output_keep_private(struct output *output)
{
	if (output->is_redirected)
		fchmod(output->fd, OUTPUT_PRIVATE);
	output->is_redirected = false;
	output->access.mode = 0;
}

int output_commit(struct output *output, struct unspool_error *error)
{
	if (output->access.mode)
		grant_access(output->fd, output->access);

	bool written = !output->owns_fd || close(output->fd) == 0;

	output->owns_fd = false;
	if (!written || (*output->temporary && rename(output->temporary, output->path) < 0))
		return fail_errno(error, "cannot write %s", output->name);
	*output->temporary = 0;
	return 0;
}

int output_commit_with(struct output *output, const struct buffer *content,
		       struct unspool_error *error)
{
	if (content->failed)
		return fail_memory(error);
	TRY(file_write(output->fd, output->name, content->data, content->size, error));
	return output_commit(output, error);
}

void output_close(struct output *output)
{
	if (output->owns_fd)
		close(output->fd);
	if (*output->temporary)
		unlink(output->temporary);
	output->owns_fd = false;
	*output->temporary = 0;
}
