#ifndef UNWIND_ENGINES_FRAMES_ELF_H
#define UNWIND_ENGINES_FRAMES_ELF_H

#include "formats/base/buffer.h"
#include "unwind/modules/module.h"

/* Fills an empty buffer with an ELF file of nothing but a module's .eh_frame and .debug_frame. */
int frames_elf_make(const struct module *module, struct buffer *out, struct unspool_error *error);

#endif
