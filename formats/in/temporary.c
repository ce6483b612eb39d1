#include "formats/in/temporary.h"

#define TEMPORARY "a temporary file (set TMPDIR to use another folder)"

static int make(struct temporary *file, struct unspool_error *error)
{
	int fd = file->fd < 0 ? file_temporary(error) : file->fd;

	file->fd = MAX(fd, -1);
	return fd;
}

int temporary_add(struct temporary *file, const char *name, struct cursor bytes,
		  struct unspool_error *error)
{
	const uint64_t offset = file->size;
	const size_t size = cursor_left(&bytes);

	file->size += size;
	if (!size || (!*bytes.at && memcmp(bytes.at, bytes.at + 1, size - 1) == 0))
		return 0;
	TRY(make(file, error));
	file->written += size;
	if (lseek(file->fd, (off_t)offset, SEEK_SET) < 0)
		return fail_errno(error, "%s: cannot write " TEMPORARY, name);
	return file_write(file->fd, TEMPORARY, bytes.at, size, error) < 0
		       ? error_prefix(error, name)
		       : 0;
}

/* Readers go by a recording's age to tell whether this machine's files can be the recorded ones. */
int temporary_finish(struct temporary *file, const char *name, struct timespec modified,
		     struct unspool_error *error)
{
	int fd = make(file, error);

	TRY(fd);
	if (ftruncate(fd, (off_t)file->size) < 0 || lseek(fd, 0, SEEK_SET) < 0 ||
	    futimens(fd, (struct timespec[]){modified, modified}) < 0)
		return fail_errno(error, "%s: cannot write " TEMPORARY, name);
	file->fd = -1;
	return fd;
}

void temporary_close(struct temporary *file)
{
	close_pointed(&file->fd);
	file->fd = -1;
}
