#include "capture/output/pieces.h"

#include "formats/base/file.h"
#include "formats/base/table.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

/* Enough for a piece a second to sort by name for three years. */
#define LEAST_DIGITS 8
#define MOST_DIGITS 18

/* NULL if memory ran out. */
static char *name_of(const struct pieces *pieces, uint64_t number)
{
	char *name;

	if (asprintf(&name, "%.*s.%0*" PRIu64 "%s", (int)pieces->stem_length, pieces->pattern,
		     LEAST_DIGITS, number, pieces->pattern + pieces->stem_length) < 0)
		return NULL;
	return name;
}

/* 0 if the name isn't a piece's. What follows, such as the .gz of an archived piece, is ignored. */
static uint64_t number_of(const struct pieces *pieces, const char *name)
{
	const char *stem = path_base(pieces->pattern),
		   *suffix = pieces->pattern + pieces->stem_length;
	size_t length = (size_t)(suffix - stem);

	if (strncmp(name, stem, length) != 0 || name[length] != '.')
		return 0;
	name += length + 1;

	size_t digits = strspn(name, "0123456789");

	if (digits < LEAST_DIGITS || digits > MOST_DIGITS ||
	    strncmp(name + digits, suffix, strlen(suffix)) != 0)
		return 0;
	return strtoull(name, NULL, 10);
}

static bool is_blank_file(int fd)
{
	uint8_t bytes[SPOOL_LABEL_SIZE];
	struct spool_label label;
	ssize_t got;

	for (off_t at = 0; (got = pread(fd, bytes, sizeof(bytes), at)) == sizeof(bytes);
	     at += (off_t)SPOOL_LABEL_SIZE + label.frame_size)
		if (!spool_label_decode(bytes, &label) || spool_label_has_findings(&label))
			return false;
	return got >= 0;
}

/* Its size is 0 unless the file is a recording. */
static void measure(struct piece *piece, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	char magic[SPOOL_MAGIC_SIZE];
	struct stat status;
	bool is_recording = fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
			    read(fd, magic, sizeof(magic)) == sizeof(magic) &&
			    memcmp(magic, SPOOL_MAGIC, sizeof(magic)) == 0;
	uint64_t size = is_recording ? (uint64_t)status.st_size : 0;

	if (size != piece->size)
		piece->is_blank = !size || is_blank_file(fd);
	piece->size = size;
}

/* Only under the very name that a piece gets. */
static bool note_stored(struct pieces *pieces, uint64_t number, const char *listed)
{
	AUTO_FREE char *name = name_of(pieces, number);
	struct piece piece = {.number = number};

	if (name && strcmp(path_base(name), listed) == 0)
		measure(&piece, name);
	pieces->stored_size += piece.size;
	return name && (!piece.size || vector_push(&pieces->stored, piece));
}

static int list_folder(struct pieces *pieces, struct unspool_error *error)
{
	size_t length = (size_t)(path_base(pieces->pattern) - pieces->pattern);
	AUTO_FREE char *path = length ? strndup(pieces->pattern, length) : strdup(".");
	bool room = true;

	TRY_ALLOC(path, error);

	DIR *folder = opendir(path);

	if (!folder)
		return fail_errno(error, "cannot write pieces in %s", path);
	pieces->stored.count = pieces->stored_size = 0;
	for (struct dirent *entry; (entry = readdir(folder));) {
		uint64_t number = number_of(pieces, entry->d_name);

		pieces->found += number && !pieces->started;
		pieces->number = MAX(pieces->number, number);
		room = room && (!number || !pieces->keep_size ||
				note_stored(pieces, number, entry->d_name));
	}
	closedir(folder);
	vector_sort(&pieces->stored, compare_leading_u64);
	return room ? 0 : fail_memory(error);
}

/* A number that something else has taken meanwhile is passed over. */
static int open_next(struct pieces *pieces, struct destination *output, struct unspool_error *error)
{
	struct stat entry;

	do {
		free(pieces->name);
		pieces->name = name_of(pieces, ++pieces->number);
		output->name = pieces->name ?: pieces->pattern;
		TRY_ALLOC(pieces->name, error);
	} while (lstat(pieces->name, &entry) == 0);
	pieces->started++;
	return destination_open(output, pieces->name, error);
}

int pieces_open(struct pieces *pieces, const char *pattern, uint64_t keep, uint64_t keep_size,
		struct destination *output, struct unspool_error *error)
{
	const char *base = path_base(pattern), *dot = strrchr(base, '.');
	struct stat entry;

	*output = (struct destination){.fd = -1};
	*pieces = (struct pieces){.pattern = pattern,
				  .stem_length = dot && dot != base ? (size_t)(dot - pattern)
								    : strlen(pattern),
				  .keep = keep,
				  .keep_size = keep_size};
	if (!*base || !strcmp(pattern, "-") || !strcmp(pattern, "/dev/stdout") ||
	    (stat(pattern, &entry) == 0 && !S_ISREG(entry.st_mode)))
		return fail(error, "--rotate needs -o to name a file, which '%s' does not",
			    pattern);
	TRY(list_folder(pieces, error));
	return open_next(pieces, output, error);
}

/* Unlike a fingerprint, this survives a chmod or a new link. */
static uint64_t identity_of(const struct stat *status)
{
	uint64_t hash = hash_mix(status->st_ino, status->st_size);

	return hash_mix(hash_mix(hash, status->st_mtim.tv_sec), status->st_mtim.tv_nsec);
}

int pieces_next(struct pieces *pieces, struct destination *output, bool is_blank,
		struct unspool_error *error)
{
	struct stat status;

	if (fstat(output->fd, &status) < 0)
		return fail_errno(error, "cannot finish %s", output->name);
	if (pieces->keep)
		TRY_ALLOC(vector_push(&pieces->finished,
				      (struct piece){.number = pieces->number,
						     .identity = identity_of(&status),
						     .is_blank = is_blank}),
			  error);
	destination_close(output);
	if (pieces->keep_size)
		TRY(list_folder(pieces, error));
	return open_next(pieces, output, error);
}

/* Takes the next to be removed off the list. False if there is none. */
static bool take_victim(piece_list *list, bool current_is_blank, struct piece *victim)
{
	size_t at = 0;

	while (at < list->count && !list->items[at].is_blank)
		at++;
	if (at == list->count) {
		if (list->count <= current_is_blank)
			return false;
		at = 0;
	}
	*victim = list->items[at];
	memmove(list->items + at, list->items + at + 1, (--list->count - at) * sizeof(*victim));
	return true;
}

static int remove_piece(const char *name, uint64_t *removed, struct unspool_error *error)
{
	if (unlink(name) < 0 && errno != ENOENT)
		return fail_errno(error, "cannot remove %s", name);
	++*removed;
	return 0;
}

/* A piece that has been moved away, changed or replaced is no longer the recorder's to remove. */
static int limit_count(struct pieces *pieces, bool is_blank, struct unspool_error *error)
{
	struct piece victim;

	while (pieces->keep && pieces->finished.count >= pieces->keep &&
	       take_victim(&pieces->finished, is_blank, &victim)) {
		AUTO_FREE char *name = name_of(pieces, victim.number);
		struct stat status;

		TRY_ALLOC(name, error);
		if (lstat(name, &status) == 0 && identity_of(&status) == victim.identity)
			TRY(remove_piece(name, &pieces->removed, error));
	}
	return 0;
}

/* Some may have been taken away since the folder was listed, and those leave room. */
static void measure_again(struct pieces *pieces)
{
	pieces->stored_size = 0;
	vector_for_each (piece, &pieces->stored) {
		AUTO_FREE char *name = name_of(pieces, piece->number);

		if (name)
			measure(piece, name);
		pieces->stored_size += piece->size;
	}
}

int pieces_make_room(struct pieces *pieces, uint64_t current_size, bool is_blank,
		     struct unspool_error *error)
{
	struct piece victim;

	TRY(limit_count(pieces, is_blank, error));
	if (pieces->stored_size + current_size > pieces->keep_size)
		measure_again(pieces);
	while (pieces->stored_size + current_size > pieces->keep_size &&
	       take_victim(&pieces->stored, is_blank, &victim)) {
		AUTO_FREE char *name = name_of(pieces, victim.number);

		TRY_ALLOC(name, error);
		if (victim.size)
			TRY(remove_piece(name, &pieces->removed_for_size, error));
		pieces->stored_size -= victim.size;
	}
	return 0;
}

void pieces_close(struct pieces *pieces)
{
	free(pieces->stored.items);
	free(pieces->name);
	free(pieces->finished.items);
}
