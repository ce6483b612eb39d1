/* Carries the perf maps and jitdumps of sampled processes into the recording. */
#ifndef CAPTURE_JIT_FILES_H
#define CAPTURE_JIT_FILES_H

#include "formats/base/table.h"
#include "formats/out/spool_file.h"

/* Starts as all zeroes. */
struct jit_files {
	struct table processes; /* by pid: those that have had generated code */
	struct spool_compressor compressor;
	uint64_t due_ns;
};

/* To be shown every event, while its process is likely to be still there. */
int jit_files_observe(struct jit_files *files, const struct event *event,
		      struct unspool_error *error);

/* Sends some of what is new, if it is time to. It is quick, and to be called often. */
int jit_files_advance(struct jit_files *files, struct spool_file *file,
		      struct unspool_error *error);

/* Sends all that is left. */
int jit_files_finish(struct jit_files *files, struct spool_file *file, struct unspool_error *error);

/* For a new piece, which gets each file from its start once its process is sampled again. */
void jit_files_restart(struct jit_files *files);

/* Forgets the processes that have gone and of which the current piece holds nothing. */
int jit_files_forget_dead(struct jit_files *files, struct unspool_error *error);

void jit_files_free(struct jit_files *files);

#endif
