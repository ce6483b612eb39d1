#include "capture/output/destination.h"

#include "capture/system/waiter.h"
#include "formats/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/sendfile.h>

/* The user or group that sudo names in a variable, or -1. */
static id_t invoker(const char *variable)
{
	const char *number = getenv(variable);

	return number && *number ? (id_t)strtoul(number, NULL, 10) : (id_t)-1;
}

static int create_temporary(struct destination *output, struct unspool_error *error)
{
	int folder_length = (int)(path_base(output->name) - output->name);
	char *path;

	if (asprintf(&path, "%.*s.unspool-XXXXXX", folder_length, output->name) < 0)
		return fail_memory(error);
	output->fd = mkostemp(path, O_CLOEXEC);
	if (output->fd < 0) {
		error_set_errno(error, "cannot create %s", output->name);
		free(path);
		return UNSPOOL_ERROR_SYSTEM;
	}
	output->temporary = path;
	output->is_file = true;
	/* Unwinding needs no privileges. Where this fails, as on FAT, the file just stays ours. */
	if (geteuid() == 0)
		(void)!fchown(output->fd, invoker("SUDO_UID"), invoker("SUDO_GID"));
	return 0;
}

/* Under sudo, the user who typed the command counts as well. */
static bool is_trusted(uid_t owner)
{
	return !owner || owner == geteuid() || owner == invoker("SUDO_UID");
}

/* A pipe or a device such as /dev/null, perhaps behind a link such as /dev/fd/63. */
static int open_stream(struct destination *output, const struct stat *entry,
		       struct unspool_error *error)
{
	const char *path = output->name;
	struct stat target, opened;

	if (stat(path, &target) < 0 || !(S_ISFIFO(target.st_mode) || S_ISCHR(target.st_mode)))
		return fail(error, "%s is %s; give -o the name of a file", path,
			    S_ISLNK(entry->st_mode)   ? "a symbolic link, which is not followed"
			    : S_ISDIR(entry->st_mode) ? "a directory"
						      : "a disk or a socket");
	if (!is_trusted(entry->st_uid) || !is_trusted(target.st_uid))
		return fail(error, "%s belongs to another user; give -o another name", path);
	output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	if (output->fd < 0 || fstat(output->fd, &opened) < 0)
		return fail_errno(error, "cannot open %s", path);
	if (opened.st_dev != target.st_dev || opened.st_ino != target.st_ino)
		return fail(error, "%s was replaced while it was being opened", path);
	return 0;
}

/* From here on, whatever the recorder or its command prints goes to standard error. */
static int take_standard_output(struct destination *output, struct unspool_error *error)
{
	output->name = "standard output";
	output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (output->fd < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		return fail_errno(error, "cannot write to standard output");
	return 0;
}

int destination_open(struct destination *output, const char *path, struct unspool_error *error)
{
	struct stat entry;

	*output = (struct destination){.fd = -1, .name = path};
	if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
		TRY(take_standard_output(output, error));
	else if (lstat(path, &entry) < 0)
		return errno == ENOENT ? create_temporary(output, error)
				       : fail_errno(error, "cannot create %s", path);
	else if (S_ISREG(entry.st_mode))
		return create_temporary(output, error);
	else
		TRY(open_stream(output, &entry, error));
	if (isatty(output->fd))
		return fail(error, "%s is a terminal; redirect it, or give -o the name of a file",
			    output->name);
	return 0;
}

static int keep_existing(struct destination *output, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer name = {0};
	struct stat entry;
	unsigned number = 1;

	if (lstat(output->name, &entry) < 0)
		return 0;
	do {
		name.size = 0;
		buffer_printf(&name, "%s.old", output->name);
		if (number > 1)
			buffer_printf(&name, ".%u", number);
		TRY_ALLOC(buffer_text(&name), error);
		number++;
	} while (lstat((char *)name.data, &entry) == 0);
	if (rename(output->name, (char *)name.data) < 0)
		return fail_errno(error, "cannot keep %s as %s", output->name, (char *)name.data);
	output->kept = (char *)name.data;
	name = (struct buffer){0};
	return 0;
}

int destination_publish(struct destination *output, struct unspool_error *error)
{
	if (!output->temporary)
		return 0;
	TRY(keep_existing(output, error));
	if (rename(output->temporary, output->name) < 0)
		return fail_errno(error, "cannot create %s", output->name);
	free(output->temporary);
	output->temporary = NULL;
	return 0;
}

static int copy_anew(struct destination *copy, int fd, struct unspool_error *error)
{
	off_t offset = 0;

	TRY(create_temporary(copy, error));
	for (ssize_t sent; (sent = sendfile(copy->fd, fd, &offset, 64 * MIB));)
		if (sent < 0)
			return fail_errno(error, "cannot write %s", copy->name);
	return destination_publish(copy, error);
}

static int restore(struct destination *output, struct unspool_error *error)
{
	CLEANUP(destination_close) struct destination copy = {.fd = -1, .name = output->name};
	struct unspool_error cause;

	if (copy_anew(&copy, output->fd, &cause) < 0)
		return fail(error, "%s was deleted while it was being written, and is lost: %s",
			    output->name, cause.message);

	struct destination deleted = *output;

	*output = copy;
	copy = deleted;
	output->restored = true;
	return 0;
}

int destination_settle(struct destination *output, struct unspool_error *error)
{
	struct stat file, named;
	char link[32];

	if (!output->is_file || output->temporary || output->moved)
		return 0;
	if (fstat(output->fd, &file) < 0)
		return fail_errno(error, "cannot finish %s", output->name);
	if (lstat(output->name, &named) == 0 && named.st_dev == file.st_dev &&
	    named.st_ino == file.st_ino)
		return 0;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", output->fd);
	output->moved = realpath(link, NULL);
	return output->moved ? 0 : restore(output, error);
}

void destination_close(struct destination *output)
{
	if (output->temporary)
		unlink(output->temporary);
	close_pointed(&output->fd);
	free(output->temporary);
	free(output->kept);
	free(output->moved);
	*output = (struct destination){.fd = -1};
}

#define POLL_MS 100
#define PATIENCE_MS 2000

static int wait_for_room(struct waiter *waiter, int fd, const char *name,
			 struct unspool_error *error)
{
	struct pollfd room = {.fd = fd, .events = POLLOUT};

	for (int waited = 0, ready = poll(&room, 1, 0); ready <= 0; waited += POLL_MS) {
		waiter_take_signal(waiter);
		if (waiter->insisted || (waiter->signal && waited >= PATIENCE_MS))
			return fail(error, "gave up waiting for the reader of %s", name);
		if (!waiter->signal)
			waited = 0;
		ready = poll(&room, 1, POLL_MS);
	}
	return 0;
}

/*
 * O_NONBLOCK would affect every process that shares the descriptor. But one that is ready takes
 * PIPE_BUF bytes without blocking.
 */
int stream_write(void *context, int fd, const char *name, const void *data, size_t size,
		 struct unspool_error *error)
{
	for (size_t at = 0; at < size; at += PIPE_BUF) {
		TRY(wait_for_room(context, fd, name, error));
		TRY(file_write(fd, name, (const uint8_t *)data + at, MIN(size - at, PIPE_BUF),
			       error));
	}
	return 0;
}
