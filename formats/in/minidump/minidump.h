/* What the parts of the minidump reader share. Pointers into the file last until it is closed. */
#ifndef FORMATS_IN_MINIDUMP_MINIDUMP_H
#define FORMATS_IN_MINIDUMP_MINIDUMP_H

#include "formats/in/reader.h"

/* Of streams, threads, modules, maps or ranges of memory. */
#define MINIDUMP_LIST_LIMIT (1 << 20)

enum minidump_stream {
	STREAM_THREADS = 3,
	STREAM_MODULES = 4,
	STREAM_MEMORY = 5,
	STREAM_EXCEPTION = 6,
	STREAM_SYSTEM = 7,
	STREAM_LARGE_MEMORY = 9,
	STREAM_PROCESS = 15,
	STREAM_THREAD_NAMES = 24,
	STREAM_LINUX_STATUS = 0x47670004,
	STREAM_LINUX_MAPS = 0x47670009,
};

struct minidump {
	struct blob file;
	struct cursor directory;
	bool lacks_bytes; /* that something in it points to */
	VECTOR(struct unspool_span) spans;
	VECTOR(struct unspool_map) maps; /* the executable ones */
};

/* As much of a range as the file holds. */
struct cursor minidump_range(struct minidump *dump, uint64_t offset, uint64_t size);
/* Reads a size and an offset, and gives what they point to. */
struct cursor minidump_follow(struct minidump *dump, struct cursor *fields);
/* The first of its type; empty if there is none. */
struct cursor minidump_stream(struct minidump *dump, enum minidump_stream type);
/* The whole entries of a stream that starts with their count. */
struct cursor minidump_list(struct minidump *dump, enum minidump_stream type, size_t entry_size);
/* The text at an offset, in UTF-8 and for as long as the reader. NULL if memory ran out. */
const char *minidump_text(struct reader *reader, struct minidump *dump, uint64_t offset);

/* Fills `maps`. */
int minidump_find_maps(struct reader *reader, struct minidump *dump, struct unspool_error *error);

#endif
