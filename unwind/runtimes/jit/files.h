/* Finds a process's perf map or jitdump, in its input or on disk. */
#ifndef UNWIND_RUNTIMES_JIT_FILES_H
#define UNWIND_RUNTIMES_JIT_FILES_H

#include "formats/base/file.h"
#include "unwind/runtimes/runtime.h"

/* `jitdump` is the path of the one that is mapped, or NULL. Without a file, content stays empty. */
int jit_load_file(const struct runtime_input *input, const struct attachment_key *key,
		  const char *jitdump, struct blob *content, struct unspool_error *error);

#endif
