/* Names for generated code. They depend on the process and the time, so no site cache holds them.
 */
#ifndef UNWIND_RUNTIMES_JIT_JIT_NAMES_H
#define UNWIND_RUNTIMES_JIT_JIT_NAMES_H

#include "formats/base/file.h"
#include "formats/base/table.h"
#include "formats/recording/event.h"
#include "unwind/walk/trace.h"

#include <pthread.h>

struct space;

/* One input's tables, each read on first need. All zeroes is an empty one. */
struct jit_names {
	pthread_mutex_t lock;
	struct table processes;
};

/*
 * Names those of a trace's frames that are in generated code; `frames` is what symbolize_trace made
 * of it. The names last as long as the space's owner. Thread-safe.
 */
int jit_name_frames(const struct space *space, const struct unspool_sample *sample,
		    const struct trace *trace, struct unspool_frame *frames,
		    struct unspool_error *error);

/* A process's perf map or jitdump, from its input or from disk. Leaves content empty if there is
 * none. */
int jit_load_file(const struct space *space, const struct attachment_key *key, struct blob *content,
		  struct unspool_error *error);

void jit_names_free(struct jit_names *names);

#endif
