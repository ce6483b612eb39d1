/*
 * Results that take longer to make than most recordings take to unwind, kept from run to run in the
 * user's cache folder. A failure only costs time, and so goes unreported.
 *
 * An entry has a name and a key, which is a hash of all that it was made from. It is believed only
 * if it is the user's own, and its checksum, which covers the key, holds.
 */
#ifndef FORMATS_BASE_CACHE_H
#define FORMATS_BASE_CACHE_H

#include "formats/base/file.h"

#define CACHE_ENTRY_LIMIT (64 * MIB)

/* The names of entries. A section's goes on with its key. */
#define CACHED_KERNEL "kernel-symbols"
#define CACHED_SECTION "debug-section-"

/* Maps the entry into an empty blob. Returns its content, which is empty if there is none. */
struct cursor cache_load(const char *name, uint64_t key, struct blob *file);

/* A new section removes those that haven't been used for a week, and is refused if the rest are
 * many. */
void cache_save(const char *name, uint64_t key, struct cursor content);

#endif
