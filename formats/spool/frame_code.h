/* The code that tells the offline walk what a sample without FP and link register doesn't. */
#ifndef FORMATS_SPOOL_FRAME_CODE_H
#define FORMATS_SPOOL_FRAME_CODE_H

#include "formats/spool/reduce.h"

/* Adds it to the parts that were chosen of the image. */
int frame_code_add(struct elf_parts *parts, const struct elf_image *image,
		   struct unspool_error *error);

#endif
