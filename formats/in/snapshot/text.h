/* A snapshot's text file that is being read line by line. */
#ifndef FORMATS_IN_SNAPSHOT_TEXT_H
#define FORMATS_IN_SNAPSHOT_TEXT_H

#include "formats/in/reader.h"

#define SNAPSHOT_TEXT_LIMIT (64 * MIB)

struct snapshot_text {
	const char *name; /* within the folder */
	struct buffer content;
	char *rest;
	unsigned line; /* the number of the last one taken */
};

/* Reads the file whose name is already set, through an open descriptor. */
int snapshot_text_read(struct snapshot_text *text, int fd, struct unspool_error *error);
/* The next line that is neither blank nor a comment, trimmed and writable; NULL at the end. */
char *snapshot_text_line(struct snapshot_text *text);
void snapshot_text_free(struct snapshot_text *text);

/* These put the file's name and the current line's number before the message. */
#define snapshot_fail(text, error, format, ...) \
	fail(error, "%s:%u: " format, (text)->name, (text)->line, __VA_ARGS__)
#define snapshot_warn(text, reader, format, ...) \
	reader_warn(reader, "%s:%u: " format, (text)->name, (text)->line, __VA_ARGS__)

#endif
