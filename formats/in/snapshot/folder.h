/* What the parts of the reader of Android offline snapshots share. */
#ifndef FORMATS_IN_SNAPSHOT_FOLDER_H
#define FORMATS_IN_SNAPSHOT_FOLDER_H

#include "formats/in/reader.h"

#include <limits.h>

#define SNAPSHOT_TEXT_LIMIT (64 * MIB)

/* A text file that is being read line by line. */
struct snapshot_text {
	const char *name; /* within the folder */
	struct buffer content;
	char *rest;
	unsigned line; /* the number of the last one taken */
};

struct snapshot_registers {
	uint16_t machine;
	VECTOR(const char *) names; /* in lower case */
	VECTOR(uint64_t) values;
};

/* A file in the folder. */
struct member {
	char path[PATH_MAX]; /* absolute, and free of links */
	struct stat status;
	const struct bundle_member *packed; /* in the place of those two, in an archive */
};

struct snapshot {
	const struct reader *reader;
	char folder[PATH_MAX]; /* like a member's path; unused in an archive */
	struct snapshot_registers registers;
	struct table links; /* from the hash of a name to its target */
	VECTOR(struct unspool_map) maps;
	VECTOR(struct blob) stack_files;
	VECTOR(struct unspool_span) spans;
	size_t events_read;
};

/* Returns a descriptor, unless the name leads out of the folder. */
int snapshot_open_member(const struct snapshot *snapshot, const char *name, struct member *member,
			 struct unspool_error *error);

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

int snapshot_read_registers(struct reader *reader, struct snapshot_text *text,
			    struct snapshot_registers *registers, struct unspool_error *error);

bool snapshot_is_stack_file(const char *name);
/* Call it after the registers have been read. */
int snapshot_read_stacks(struct reader *reader, struct snapshot *snapshot,
			 struct unspool_error *error);

#endif
