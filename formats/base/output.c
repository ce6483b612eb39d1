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

/* The new file is private until then, and stays so as far as this fails. */
static void inherit_access(int fd, const struct stat *old)
{
	bool same_group =
		fchown(fd, old->st_uid, old->st_gid) == 0 || fchown(fd, -1, old->st_gid) == 0;

	fchmod(fd, old->st_mode & (same_group ? 0666 : 0606));
}

static int open_beside(struct output *output, const char *path, mode_t mode, uint64_t tag,
		       struct unspool_error *error)
{
	const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
	char name[sizeof(output->temporary)];
	struct stat old;
	bool inherits = mode == 0666 && lstat(path, &old) == 0 && S_ISREG(old.st_mode);
	int fd = -1;

	if (inherits)
		mode = 0600;
	errno = ENAMETOOLONG;
	if (snprintf(output->path, sizeof(output->path), "%s", path) < (int)sizeof(output->path) &&
	    snprintf(name, sizeof(name), "%.*s.unspool-%016" PRIx64, (int)(path_base(path) - path),
		     path, tag) < (int)sizeof(name))
		fd = open(name, flags, mode);
	if (fd < 0 && errno == EEXIST && unlink(name) == 0)
		fd = open(name, flags, mode);
	if (fd >= 0 && inherits)
		inherit_access(fd, &old);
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

int output_open(struct output *output, const char *path, mode_t mode, struct unspool_error *error)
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

int output_commit(struct output *output, struct unspool_error *error)
{
	bool written = !output->owns_fd || close(output->fd) == 0;

	output->owns_fd = false;
	if (!written || (*output->temporary && rename(output->temporary, output->path) < 0))
		return fail_errno(error, "cannot write %s", output->name);
	*output->temporary = 0;
	return 0;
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
