/*
 * Perf's buffers for samples, one for each CPU. They are apart from the sideband's, so that a flood
 * of samples costs no record of a map. Records are large and mostly unused, so are read in place.
 */
#ifndef CAPTURE_SOURCES_PERF_SAMPLE_RINGS_H
#define CAPTURE_SOURCES_PERF_SAMPLE_RINGS_H

#include "capture/system/perf.h"

struct sample_ring {
	int fd;
	struct perf_event_mmap_page *control;
	bool was_full;
	uint64_t throttled_ns; /* the reader's */
};

/* All zeroes is a closed one. */
struct sample_rings {
	VECTOR(struct sample_ring) by_cpu;
	size_t size; /* of each */
	uint8_t joined[UINT16_MAX];
};

/* Takes up to total_size, or as much as the user may lock. Close them after a failure too. */
int sample_rings_open(struct sample_rings *rings, size_t total_size, struct unspool_error *error);

/*
 * Gives a ring's oldest record, or no more of it than `limit` bytes, without taking it. The body
 * lasts until the next call. The header's size is 0 if the ring is empty.
 */
struct perf_event_header sample_rings_peek(struct sample_rings *rings, struct sample_ring *ring,
					   size_t limit, struct cursor *body);
void sample_ring_skip(struct sample_ring *ring, struct perf_event_header header);

/* The kernel tells of a loss only before the next record. This causes one, in emptied rings. */
void sample_rings_flush_losses(struct sample_rings *rings);

void sample_rings_close(struct sample_rings *rings);

#endif
