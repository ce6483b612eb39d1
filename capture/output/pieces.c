#include "capture/output/pieces.h"

#include "formats/base/file.h"
#include "formats/base/table.h"

#include <dirent.h>
#include <errno.h>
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

static int find_earlier(struct pieces *pieces, struct unspool_error *error)
{
	size_t length = (size_t)(path_base(pieces->pattern) - pieces->pattern);
	AUTO_FREE char *path = length ? strndup(pieces->pattern, length) : strdup(".");

	if (!path)
		return fail_memory(error);

	DIR *folder = opendir(path);

	if (!folder)
		return fail_errno(error, "cannot write pieces in %s", path);
	for (struct dirent *entry; (entry = readdir(folder));) {
		uint64_t number = number_of(pieces, entry->d_name);

		pieces->found += number > 0;
		pieces->number = MAX(pieces->number, number);
	}
	closedir(folder);
	return 0;
}

/* A number that something else has taken meanwhile is passed over. */
static int open_next(struct pieces *pieces, struct destination *output, struct unspool_error *error)
{
	struct stat entry;

	do {
		free(pieces->name);
		pieces->name = name_of(pieces, ++pieces->number);
		output->name = pieces->name ?: pieces->pattern;
		if (!pieces->name)
			return fail_memory(error);
	} while (lstat(pieces->name, &entry) == 0);
	pieces->started++;
	return destination_open(output, pieces->name, error);
}

int pieces_open(struct pieces *pieces, const char *pattern, uint64_t keep,
		struct destination *output, struct unspool_error *error)
{
	const char *base = path_base(pattern), *dot = strrchr(base, '.');
	struct stat entry;

	*output = (struct destination){.fd = -1};
	*pieces = (struct pieces){.pattern = pattern,
				  .stem_length = dot && dot != base ? (size_t)(dot - pattern)
								    : strlen(pattern),
				  .keep = keep};
	if (!*base || !strcmp(pattern, "-") || !strcmp(pattern, "/dev/stdout") ||
	    (stat(pattern, &entry) == 0 && !S_ISREG(entry.st_mode)))
		return fail(error, "--rotate needs -o to name a file, which '%s' does not",
			    pattern);
	TRY(find_earlier(pieces, error));
	return open_next(pieces, output, error);
}

/* Unlike a fingerprint, this survives a chmod or a new link. */
static uint64_t identity_of(const struct stat *status)
{
	uint64_t hash = hash_mix(status->st_ino, status->st_size);

	return hash_mix(hash_mix(hash, status->st_mtim.tv_sec), status->st_mtim.tv_nsec);
}

int pieces_next(struct pieces *pieces, struct destination *output, struct unspool_error *error)
{
	struct stat status;

	if (fstat(output->fd, &status) < 0)
		return fail_errno(error, "cannot finish %s", output->name);
	if (pieces->keep &&
	    !vector_push(&pieces->finished,
			 (struct finished_piece){pieces->number, identity_of(&status)}))
		return fail_memory(error);
	destination_close(output);
	return open_next(pieces, output, error);
}

/* A piece that has been moved away, changed or replaced is no longer the recorder's to remove. */
int pieces_prune(struct pieces *pieces, struct unspool_error *error)
{
	if (!pieces->keep || pieces->finished.count < pieces->keep)
		return 0;

	struct finished_piece *oldest = pieces->finished.items;
	AUTO_FREE char *name = name_of(pieces, oldest->number);
	struct stat status;

	if (!name)
		return fail_memory(error);
	if (lstat(name, &status) == 0 && identity_of(&status) == oldest->identity) {
		if (unlink(name) < 0 && errno != ENOENT)
			return fail_errno(error, "cannot remove %s", name);
		pieces->removed++;
	}
	memmove(oldest, oldest + 1, --pieces->finished.count * sizeof(*oldest));
	return 0;
}

void pieces_close(struct pieces *pieces)
{
	free(pieces->name);
	free(pieces->finished.items);
}
