/* Holds the memory that comes ahead of a crashing thread's sample, and adds it to that. */
#ifndef CAPTURE_SOURCES_BPF_SURROUNDINGS_H
#define CAPTURE_SOURCES_BPF_SURROUNDINGS_H

#include "bpf/wire.h"
#include "formats/base/buffer.h"
#include "formats/base/error.h"
#include "formats/base/table.h"
#include "formats/base/vector.h"

/* All zeroes is an empty one. */
struct surroundings {
	struct table waiting; /* task -> a buffer of spans, each followed by its bytes */
	VECTOR(struct unspool_span) spans;
	struct buffer bytes;
};

int surroundings_take(struct surroundings *surroundings, const struct wire_memory *memory,
		      struct unspool_error *error);

/* The sample's spans then last until the next call. */
int surroundings_add_to(struct surroundings *surroundings, uint64_t task,
			struct unspool_sample *sample, struct unspool_error *error);

void surroundings_free(struct surroundings *surroundings);

#endif
