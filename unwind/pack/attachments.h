/* The files that go with a packed recording: into it, or into a store. */
#ifndef UNWIND_PACK_ATTACHMENTS_H
#define UNWIND_PACK_ATTACHMENTS_H

#include "formats/spool/file.h"
#include "unwind/space/space.h"

struct attachments {
	struct spool_file *file;
	enum unspool_embed embed;
	const char *store; /* or NULL */
	struct strings strings;
	struct spool_compressor compressor;
	struct table done;
};

/* Starts a spool file on zeroed attachments. Call attachments_free even if this fails. */
int attachments_open(struct attachments *attachments, int fd,
		     const struct unspool_pack_options *options, struct unspool_error *error);

/* Adds a module that was found, unless it has been added. Its debug file's tables go with it. */
int attachments_add_module(struct attachments *attachments, const struct finding *finding,
			   struct unspool_error *error);

/* Adds the files that runtimes have for a process's generated code. */
int attachments_add_generated(struct attachments *attachments, const struct space *space,
			      uint32_t pid, struct unspool_error *error);

/* For a binary that is missing. */
int attachments_add_names(struct attachments *attachments, const struct unspool_id *id,
			  const struct module *namer, struct unspool_error *error);

void attachments_free(struct attachments *attachments);

#endif
