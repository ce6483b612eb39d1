/* The files that go with a packed recording: into it, or into a store. */
#ifndef UNWIND_PACK_ATTACHMENTS_H
#define UNWIND_PACK_ATTACHMENTS_H

#include "formats/spool/file.h"
#include "unwind/space/space.h"

struct cargo {
	struct spool_file *file;
	enum unspool_embed embed;
	const char *store; /* or NULL */
	struct strings strings;
	struct spool_compressor compressor;
	struct table done;
};

/* Starts a spool file on a zeroed cargo. Call cargo_free even if this fails. */
int cargo_open(struct cargo *cargo, int fd, const struct unspool_pack_options *options,
	       struct unspool_error *error);

/* Adds a module that was found, unless it has been added. Its debug file's tables go with it. */
int cargo_add_module(struct cargo *cargo, const struct finding *finding,
		     struct unspool_error *error);

/* Adds the names of a process's generated code, if the input has any. */
int cargo_add_jit(struct cargo *cargo, const struct space *space, uint32_t pid,
		  struct unspool_error *error);

void cargo_free(struct cargo *cargo);

#endif
