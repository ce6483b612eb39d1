#include "formats/elf/image.h"
#include "formats/in/layer.h"
#include "formats/recording/perf_fields.h"
#include "formats/spool/file.h"

#include <fcntl.h>
#include <sys/statvfs.h>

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

/* Filler is a stretch that is this much longer than the ratio lets its packed bytes account for. */
#define FILLER_SIZE (64 * MIB)
#define FILLER_RATIO 500

#define PERF_FILE_HEADER_SIZE 104

static uint64_t end_of_elf(struct cursor file, size_t word_size, const GElf_Ehdr *header)
{
	uint64_t end = header->e_shoff;
	GElf_Phdr segment;

	if (header->e_phnum == PN_XNUM)
		return UINT64_MAX;
	cursor_take(&file, header->e_phoff);
	for (size_t i = 0; i < header->e_phnum && elf_take(&file, word_size, ELF_T_PHDR, &segment);
	     i++)
		end = MAX(end, add_saturating(segment.p_offset, segment.p_filesz));
	return end;
}

static uint64_t end_of_perf(struct cursor file)
{
	cursor_take(&file, PERF_MAGIC_SIZE);

	uint64_t header_size = cursor_u64(&file);

	cursor_take(&file, 24); /* the attributes' place */

	uint64_t start = cursor_u64(&file), size = cursor_u64(&file);

	if (header_size > PERF_FILE_HEADER_SIZE)
		return 0;
	/* From a pipe, or unfinished. */
	return header_size == PERF_MAGIC_SIZE + 8 || !size ? UINT64_MAX
							   : add_saturating(start, size);
}

/* How far filler may be part of the content, by what its start says. A core's memory can be any. */
static uint64_t claimed_end(struct cursor file)
{
	GElf_Ehdr header;
	size_t word_size = elf_read_header(file, &header);

	if (cursor_left(&file) < SPOOL_MAGIC_SIZE)
		return UINT64_MAX;
	if (memcmp(file.at, ELFMAG, SELFMAG) == 0)
		return word_size ? end_of_elf(file, word_size, &header) : 0;
	if (memcmp(file.at, PERF_MAGIC, PERF_MAGIC_SIZE) == 0)
		return end_of_perf(file);
	/* Its chunks are compressed already. */
	return memcmp(file.at, SPOOL_MAGIC, SPOOL_MAGIC_SIZE) == 0 ? 0 : UINT64_MAX;
}

/* Returns 1 if the file is to go on, now that it has had `filler` bytes of that on the disk. */
static int judge_filler(struct unpacking *unpacking, const struct temporary *file, bool is_spool,
			uint64_t filler, struct unspool_error *error)
{
	CLEANUP(blob_free) struct blob content = {0};
	struct statvfs disk;
	struct stat status;

	if (file->fd < 0 || fstat(file->fd, &status) < 0)
		return 1;
	TRY(blob_map(&content, file->fd, unpacking->name,
		     (size_t)MIN((uint64_t)status.st_size, FILLER_SIZE), error));
	if (is_spool ||
	    file->size - FILLER_SIZE >= claimed_end(cursor_over(content.data, content.size))) {
		unpacking_note_fault(unpacking, "it runs on into filler");
		return 0;
	}
	if (fstatvfs(file->fd, &disk) == 0 && disk.f_blocks &&
	    (uint64_t)disk.f_bavail * disk.f_frsize < filler + MIN(filler, FILLER_SIZE))
		return fail(error,
			    "%s unpacks to over %d times its size, and would fill the folder for "
			    "temporary files; if you trust it, set TMPDIR or unpack it first",
			    unpacking->name, FILLER_RATIO);
	return 1;
}

static int unpack_rest(struct layers *layers, struct temporary *file, bool is_spool,
		       struct unspool_error *error)
{
	struct unpacking *unpacking = layers->unpacking;
	uint64_t hole, excess = 0, filler = 0, read = unpacking->packed_read, written = 0;
	struct cursor bytes;
	int status;

	while ((status = layers_read(layers, &hole, &bytes, error)) > 0) {
		file->size += hole;
		TRY(temporary_add(file, unpacking->name, bytes, error));
		excess += cursor_left(&bytes);
		excess -= MIN(excess, (unpacking->packed_read - read) * FILLER_RATIO);
		read = unpacking->packed_read;
		if (!excess)
			written = file->written;
		if (excess < FILLER_SIZE)
			continue;
		filler += file->written - written;
		written = file->written;
		excess = 0;
		status = judge_filler(unpacking, file, is_spool, filler, error);
		if (status <= 0)
			break;
	}
	TRY(status);
	return temporary_finish(file, unpacking->name, layers_modified(layers), error);
}

int unpack_content(struct layers *layers, struct unspool_error *error)
{
	CLEANUP(temporary_close) struct temporary file = {.fd = -1};

	if (layers_file(layers) < 0)
		return unpack_rest(layers, &file, false, error);

	int fd = fcntl(layers_file(layers), F_DUPFD_CLOEXEC, 0);

	return fd < 0 ? fail_errno(error, "cannot read %s", layers->unpacking->name) : fd;
}

int unpack_from_chunk(struct layers *layers, struct unspool_error *error)
{
	CLEANUP(temporary_close) struct temporary file = {.fd = -1};
	CLEANUP(buffer_free) struct buffer window = {0};
	const char *name = layers->unpacking->name;
	struct cursor bytes;
	int status = 0;

	if (layers_file(layers) >= 0)
		return unpack_content(layers, error);
	for (uint64_t offset = 0; offset < SPOOL_CHUNK_LIMIT &&
				  (status = layers_read(layers, NULL, &bytes, error)) > 0;) {
		buffer_add(&window, bytes.at, cursor_left(&bytes));
		if (window.failed || !window.data)
			return fail_memory(error);

		const uint8_t *label =
			memmem(window.data, window.size, SPOOL_MAGIC, SPOOL_MAGIC_SIZE);
		size_t passed = label ? (size_t)(label - window.data)
				      : window.size - MIN(window.size, SPOOL_MAGIC_SIZE - 1);

		offset += passed;
		memmove(window.data, window.data + passed, window.size -= passed);
		if (label) {
			/* The reader has no use for what lies between. */
			struct cursor head = layers_head(layers);

			TRY(temporary_add(&file, name,
					  cursor_split(&head, MIN(offset, cursor_left(&head))),
					  error));
			file.size = offset;
			TRY(temporary_add(&file, name, cursor_over(window.data, window.size),
					  error));
			return unpack_rest(layers, &file, true, error);
		}
	}
	TRY(status);
	TRY(temporary_add(&file, name, layers_head(layers), error));
	return temporary_finish(&file, name, layers_modified(layers), error);
}
