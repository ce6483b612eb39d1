/* Where every event passes on its way to the writer, in time order. */
#ifndef CAPTURE_SEQUENCE_EMITTER_H
#define CAPTURE_SEQUENCE_EMITTER_H

#include "capture/runtimes/jit/jit_files.h"
#include "capture/sequence/literals.h"
#include "formats/spool/writer.h"

/* Set the first three members and the JIT files' sideband, and zero the rest. */
struct emitter {
	struct spool_writer *writer;
	bool wants_strings;
	uint64_t time_ns; /* of the latest event written */
	uint64_t lost[LOSS_KIND_COUNT];
	struct jit_files jit;
	struct literals literals;
};

/* Writes one event, at the time of the last one if its own is earlier. */
int emitter_emit(struct emitter *emitter, struct event event, struct unspool_error *error);

void emitter_free(struct emitter *emitter);

#endif
