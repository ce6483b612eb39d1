#include "formats/base/output.h"

#include "formats/base/file.h"
#include "formats/base/table.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

static int take_fd(struct output *output, int fd, struct unspool_error *error)
{
	output->fd = fd;
	output->owns_fd = fd >= 0;
	return fd >= 0 ? 0 : fail_errno(error, "cannot write %s", output->name);
}

static int open_beside(struct output *output, const char *path, mode_t mode, uint64_t tag,
		       struct unspool_error *error)
{
	const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
	char name[sizeof(output->temporary)];
	int fd = -1;

	*output = (struct output){.name = path};
	errno = ENAMETOOLONG;
	if (snprintf(output->path, sizeof(output->path), "%s", path) < (int)sizeof(output->path) &&
	    snprintf(name, sizeof(name), "%.*s.unspool-%016" PRIx64, (int)(path_base(path) - path),
		     path, tag) < (int)sizeof(name))
		fd = open(name, flags, mode);
	if (fd < 0 && errno == EEXIST && unlink(name) == 0)
		fd = open(name, flags, mode);
	if (fd >= 0)
		memcpy(output->temporary, name, sizeof(name));
	return take_fd(output, fd, error);
}

int output_open_replacement(struct output *output, const char *path, mode_t mode,
			    struct unspool_error *error)
{
	uint64_t random;

	if (getrandom(&random, sizeof(random), 0) < 0)
		return fail_errno(error, "cannot write %s", path);
	return open_beside(output, path, mode, random, error);
}

int output_open_alone(struct output *output, const char *path, mode_t mode,
		      struct unspool_error *error)
{
	return open_beside(output, path, mode, hash_text(0, path_base(path)), error);
}

int output_open(struct output *output, const char *path, mode_t mode, struct unspool_error *error)
{
	struct stat status;

	*output = (struct output){.fd = STDOUT_FILENO, .name = "standard output"};
	if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
		return 0;
	if (stat(path, &status) < 0 || S_ISREG(status.st_mode))
		return output_open_replacement(output, path, mode, error);
	output->name = path;
	return take_fd(output, open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY), error);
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
