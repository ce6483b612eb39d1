/* A dump folder holds one stack as text and binary files. Users know it as an Android snapshot. */
#ifndef FORMATS_IN_DUMP_FOLDER_FILES_H
#define FORMATS_IN_DUMP_FOLDER_FILES_H

#include "formats/in/reader.h"

#include <limits.h>

/* The files of a dump folder, on disk or in an archive. */

struct dump_folder {
	const struct reader *reader;
	char path[PATH_MAX]; /* like a member's; unused in an archive */
};

/* A file in the folder. */
struct member {
	char path[PATH_MAX]; /* absolute, and free of links */
	struct stat status;
	const struct bundle_member *packed; /* in the place of those two, in an archive */
};

enum presence {
	ABSENT,
	OUTSIDE,
	PRESENT
};

/* A dump folder comes from someone else, so it matters whether ".." or a link leads out of it. */
enum presence dump_find_member(const struct dump_folder *folder, const char *name,
			       const char *suffix, struct member *member);

/* Returns a descriptor, unless the name leads out of the folder. */
int dump_open_member(const struct dump_folder *folder, const char *name, struct member *member,
		     struct unspool_error *error);

/* A dump folder's text file that is being read line by line. */

#define DUMP_TEXT_LIMIT (64 * MIB)

struct dump_text {
	const char *name; /* within the folder */
	struct buffer content;
	char *rest;
	unsigned line; /* the number of the last one taken */
};

/* Reads the file whose name is already set, through an open descriptor. */
int dump_text_read(struct dump_text *text, int fd, struct unspool_error *error);
/* The next line that is neither blank nor a comment, trimmed and writable; NULL at the end. */
char *dump_text_line(struct dump_text *text);
void dump_text_free(struct dump_text *text);

/* These put the file's name and the current line's number before the message. */
#define dump_fail(text, error, format, ...) \
	fail(error, "%s:%u: " format, (text)->name, (text)->line, __VA_ARGS__)
#define dump_warn(text, reader, format, ...) \
	reader_warn(reader, "%s:%u: " format, (text)->name, (text)->line, __VA_ARGS__)

#endif
