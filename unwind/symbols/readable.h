#ifndef UNWIND_SYMBOLS_READABLE_H
#define UNWIND_SYMBOLS_READABLE_H

#include "formats/base/buffer.h"

/* As demangle(), and with LLVM's demangler for what that leaves, where it is installed. */
void readable_add(struct buffer *out, const char *name);

#endif
