/* Copies one ELF file, which may change meanwhile, into a recording or a store. */
#ifndef CAPTURE_EMBED_MODULE_COPY_H
#define CAPTURE_EMBED_MODULE_COPY_H

#include "formats/spool/file.h"

/* A mapped file, and what it was when its ID was read. */
struct module_file {
	int fd;
	char *path;
	struct unspool_id id;
	uint64_t elf_offset, size, fingerprint;
};

/* Set the first three members, and zero the rest. */
struct module_copier {
	enum unspool_embed embed;
	const char *store; /* or NULL */
	struct spool_file *file;

	struct spool_compressor compressor;
	_Atomic uint64_t attached;     /* bytes written to the recording */
	_Atomic bool abandoned;	       /* set from any thread, it makes the copy fail soon */
	_Atomic bool keeps_frame_code; /* as for elf_parts_choose */
	bool recording_failed;
};

/* Readers see the copy only if the file had its ID, and stayed the same, throughout. */
int module_copy(struct module_copier *copier, const struct module_file *source,
		struct unspool_error *error);

#endif
