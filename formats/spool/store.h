/*
 * A folder of ELF files named by their IDs, which any number of recordings and writers can share.
 * An entry never changes once it is there.
 */
#ifndef FORMATS_SPOOL_STORE_H
#define FORMATS_SPOOL_STORE_H

#include "formats/base/output.h"

enum store_entry {
	STORE_FULL,	    /* ID.elf */
	STORE_TABLES,	    /* ID.tables: reduced, and so sparse */
	STORE_DEBUG,	    /* ID.debug: a separate debug file */
	STORE_DEBUG_TABLES, /* ID.debug-tables */
};

/* Makes the folder if it is absent, and checks that it can be written. */
int store_prepare(const char *folder, struct unspool_error *error);

/* False if the ID is empty or the path too long. */
bool store_path(const char *folder, const struct unspool_id *id, enum store_entry entry,
		char path[PATH_MAX]);

/* Whether the entry, or a fuller one of its kind, is there. */
bool store_has(const char *folder, const struct unspool_id *id, enum store_entry entry);

/*
 * Writes an entry of `size` bytes that is zero but for the parts, whose addresses are offsets. It
 * appears, whole, at output_commit; output_close must be called in any case.
 */
int store_write(struct output *output, const char *path, mode_t mode, uint64_t size,
		const struct unspool_span *parts, size_t part_count, struct unspool_error *error);

#endif
