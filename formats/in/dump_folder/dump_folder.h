/* A dump folder holds one stack as text and binary files. Users know it as an Android snapshot. */
#ifndef FORMATS_IN_DUMP_FOLDER_DUMP_FOLDER_H
#define FORMATS_IN_DUMP_FOLDER_DUMP_FOLDER_H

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

/* A dump folder's text file that is being read line by line. */

#define DUMP_TEXT_LIMIT (64 * MIB)

struct dump_text {
	const char *name; /* within the folder */
	struct buffer content;
	char *rest;
	unsigned line; /* the number of the last one taken */
};

/* Reads the file whose name is already set. */
int dump_text_read(struct dump_text *text, const struct dump_folder *folder,
		   struct unspool_error *error);
/* The next line that is neither blank nor a comment, trimmed and writable; NULL at the end. */
char *dump_text_line(struct dump_text *text);
void dump_text_free(struct dump_text *text);

/* These put the file's name and the current line's number before the message. */
#define dump_fail(text, error, format, ...) \
	fail(error, "%s:%u: " format, (text)->name, (text)->line, __VA_ARGS__)
#define dump_warn(text, reader, format, ...) \
	reader_warn(reader, "%s:%u: " format, (text)->name, (text)->line, __VA_ARGS__)

/*
 * regs.txt: "name: hex" lines, or registers pasted from gdb or from a tombstone. Their names
 * tell which machines a dump folder may be from.
 */

struct dump_registers {
	uint16_t machine;	    /* the first of the next */
	unsigned machines;	    /* a bit for each, by its place in machine_at() */
	VECTOR(const char *) names; /* in lower case */
	VECTOR(uint64_t) values;
};

int dump_read_registers(struct reader *reader, struct dump_text *text,
			struct dump_registers *registers, struct unspool_error *error);

/* stack.data and stackN.data: an address, and then the memory from there. */

/* All zeroes is none. */
struct dump_stacks {
	VECTOR(struct blob) files;
	VECTOR(struct unspool_span) spans;
};

bool dump_is_stack_file(const char *name);
int dump_read_stacks(struct reader *reader, const struct dump_folder *folder,
		     const struct dump_registers *registers, struct dump_stacks *stacks,
		     struct unspool_error *error);

#endif
