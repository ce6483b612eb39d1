/* Chooses the parts of an ELF file that travel with a recording. */
#ifndef FORMATS_SPOOL_REDUCE_H
#define FORMATS_SPOOL_REDUCE_H

#include "formats/elf/image.h"

/* A file of the image's size that is zero but for these parts, the later laid over the earlier. */
struct elf_parts {
	VECTOR(struct unspool_span) list; /* addresses are offsets; data is the image's, or ours */
	struct buffer section_headers;
};

/*
 * UNSPOOL_EMBED_TABLES keeps what unwinding and function names need: headers, notes, CFI, symbol
 * tables, and the code that CFI doesn't describe. Every part stays at its offset, so the result is
 * an ELF file too. UNSPOOL_EMBED_FULL keeps everything up to the ELF file's end, which in an
 * archive is not the archive's. Of a machine that can't be unwound, no code is kept. Call
 * elf_parts_free even on failure.
 *
 * Frame code is that from which a frame pointer or link register that a sample lacks is worked out.
 */
int elf_parts_choose(struct elf_parts *parts, const struct elf_image *image,
		     enum unspool_embed embed, bool keeps_frame_code, struct unspool_error *error);

/* The size of the file that the parts make. */
uint64_t elf_parts_size(const struct elf_image *image);

void elf_parts_free(struct elf_parts *parts);

#endif
