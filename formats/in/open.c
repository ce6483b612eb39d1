#include "formats/in/open.h"

#include "formats/in/packed.h"

#include <elf.h>
#include <fcntl.h>

/* The spool comes last: it is recognised even by a chunk far past a damaged start. */
static const struct reader_format *const formats[] = {
	&core_format, &minidump_format, &perf_format, &snapshot_format, &spool_format,
};

static int adopt(struct reader *reader, int fd, struct unspool_error *error)
{
	struct stat status;

	reader->fd = fd;
	if (fstat(fd, &status) < 0)
		return fail_errno(error, "%s", reader->name);
	reader->size = (uint64_t)status.st_size;
	reader->is_folder = S_ISDIR(status.st_mode);
	if (reader->is_folder || S_ISREG(status.st_mode))
		return 0;
	if (isatty(fd))
		return fail(error, "%s is a terminal; name a recording, or pipe one in",
			    reader->name);
	if (!S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode))
		return fail(error, "%s is a device, not a recording", reader->name);
	return 0;
}

static int refuse(const struct reader *reader, struct cursor head, struct unspool_error *error)
{
	if (!reader->is_folder && !reader->size)
		return fail_format(error, "%s is empty", reader->name);
	if (reader->is_folder)
		return fail_format(
			error,
			"%s is not a recording: it is a folder with neither a snapshot's "
			"regs.txt nor perf's data; name the recordings in it",
			reader->name);
	if (cursor_left(&head) >= SELFMAG && memcmp(head.at, ELFMAG, SELFMAG) == 0)
		return fail_format(
			error,
			"%s is not a recording: it is a program or library, not a core; to "
			"unwind with it, name its folder with --binaries",
			reader->name);
	return fail_format(
		error,
		"%s is not a recording: not a spool file, perf.data, an ELF core, a minidump or "
		"an Android snapshot; make one with unspool-record",
		reader->name);
}

static int recognize(struct reader *reader, struct unspool_error *error)
{
	uint8_t bytes[256] = {0};
	struct cursor head =
		cursor_over(bytes, reader->is_folder ? 0 : MIN(sizeof(bytes), reader->size));

	if (!reader->is_folder && !reader->size)
		return refuse(reader, head, error);
	TRY(file_read_at(reader->fd, reader->name, 0, bytes, cursor_left(&head), error));
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (formats[i]->recognize(reader, head)) {
			reader->format = formats[i];
			return 0;
		}
	}
	return refuse(reader, head, error);
}

static int unpack_and_recognize(struct reader *reader, struct unspool_error *error)
{
	struct unpacking unpacking = {.name = reader->name};
	int status = reader->is_folder ? 0 : reader_unpack(reader, &unpacking, error);

	if (status == 0 && !reader->format)
		status = recognize(reader, error);
	/* It may have been one, so it mustn't be passed over as some other file. */
	if (status == UNSPOOL_ERROR_FORMAT && unpacking.faults)
		return fail(error,
			    "%s cannot be unpacked as far as a recording (%s); copy it again, or "
			    "unpack it with the program that packed it",
			    reader->name, unpacking.first_fault);
	return status;
}

static int start(struct reader *reader, const char *path, struct unspool_error *error)
{
	bool standard = strcmp(path, "-") == 0;

	reader->name = strings_intern(&reader->strings, standard ? "standard input" : path);
	if (!reader->name)
		return fail_memory(error);

	int fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			  : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0)
		return fail_errno(error, "cannot open %s", reader->name);
	TRY(adopt(reader, fd, error));
	TRY(unpack_and_recognize(reader, error));
	return reader->format->open(reader, error);
}

int reader_open(const char *path, struct reader **reader, struct unspool_error *error)
{
	*reader = calloc(1, sizeof(**reader));
	if (!*reader)
		return fail_memory(error);
	(*reader)->fd = -1;

	int status = start(*reader, path, error);

	if (status < 0) {
		reader_close(*reader);
		*reader = NULL;
	}
	return status;
}

void reader_close(struct reader *reader)
{
	if (!reader)
		return;
	if (reader->format)
		reader->format->close(reader);
	close_pointed(&reader->fd);
	bundle_free(&reader->bundle);
	strings_free(&reader->strings);
	free(reader->warnings.items);
	free(reader);
}
