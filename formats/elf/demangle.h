#ifndef FORMATS_ELF_DEMANGLE_H
#define FORMATS_ELF_DEMANGLE_H

#include "formats/base/buffer.h"

/* Appends a C++ or Rust symbol as a programmer would write it, and any other name unchanged. */
void demangle(struct buffer *out, const char *name);

#endif
