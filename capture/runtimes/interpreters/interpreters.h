/*
 * Finds interpreters in the files that are mapped, and tells the source how to follow them. One
 * that can't be followed is named on standard error, once.
 */
#ifndef CAPTURE_RUNTIMES_INTERPRETERS_INTERPRETERS_H
#define CAPTURE_RUNTIMES_INTERPRETERS_INTERPRETERS_H

#include "capture/embed/modules.h"
#include "capture/sources/source.h"

struct interpreter_file {
	uint64_t recipe;
	uint64_t program_key;	    /* of a process whose program it is */
	uint64_t offset_to_address; /* in the part that was mapped */
};

/* Set the first two members, and zero the rest. */
struct interpreters {
	struct source *source;
	uint32_t wanted; /* as in the options */
	VECTOR(struct interpreter_file) files;
	struct table named; /* hashes of the notices given */
	char list[64];
};

struct module_watcher interpreters_watcher(struct interpreters *interpreters);

/* Their names for the file's header, or NULL if none is followed. */
const char *interpreters_list(struct interpreters *interpreters);

void interpreters_free(struct interpreters *interpreters);

#endif
