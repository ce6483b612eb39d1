#include "capture/sources/perf/sample_rings.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#define SMALLEST_RING (64 * KIB)

/* The ring's own event writes a record when the recorder is renamed, and at no other time. */
static int open_ring(struct sample_rings *rings, int cpu, struct unspool_error *error)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
				       .config = PERF_COUNT_SW_DUMMY,
				       .exclude_kernel = 1,
				       .comm = 1,
				       .watermark = 1,
				       .wakeup_watermark = rings->size / 8};

	if (!vector_reserve(&rings->by_cpu, rings->by_cpu.count + 1))
		return fail_memory(error);

	int fd = perf_open_own_event(attr, cpu, error);

	TRY(fd);

	void *memory =
		mmap(NULL, getpagesize() + rings->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED) {
		error_set_errno(error, "cannot map a buffer for samples (raise ulimit -l or the "
				       "sysctl kernel.perf_event_mlock_kb, or run as root)");
		close(fd);
		return UNSPOOL_ERROR_SYSTEM;
	}
	rings->by_cpu.items[rings->by_cpu.count++] =
		(struct sample_ring){.fd = fd, .control = memory};
	return 0;
}

static void raise_lock_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_MEMLOCK, &limit);
	}
}

/* The user's allowance is shared with their other processes, so only trying tells what is left. */
int sample_rings_open(struct sample_rings *rings, size_t total_size, struct unspool_error *error)
{
	size_t cpu_count = sysconf(_SC_NPROCESSORS_CONF);
	CLEANUP(perf_close) struct perf room_for_sideband = {0};

	raise_lock_limit();
	TRY(perf_open(&room_for_sideband, error));
	rings->size = BIT(63 - __builtin_clzll(MAX(total_size / cpu_count, 8 * SMALLEST_RING)));
	while (rings->by_cpu.count < cpu_count) {
		if (open_ring(rings, (int)rings->by_cpu.count, error) == 0)
			continue;
		if (rings->size == SMALLEST_RING || error->status != UNSPOOL_ERROR_SYSTEM ||
		    (error->system_errno != EPERM && error->system_errno != ENOMEM))
			return error->status;
		sample_rings_close(rings);
		rings->size /= 2;
	}
	return 0;
}

struct perf_event_header sample_rings_peek(struct sample_rings *rings, struct sample_ring *ring,
					   size_t limit, struct cursor *body)
{
	const uint8_t *data = (const uint8_t *)ring->control + getpagesize();
	uint64_t tail = ring->control->data_tail;
	uint64_t used = perf_ring_used(ring->control);
	struct perf_event_header header = {0};

	if (!used)
		return header;
	ring->was_full |= used + 2 * sizeof(rings->joined) > rings->size;
	memcpy(&header, data + tail % rings->size, sizeof(header));

	size_t start = (tail + sizeof(header)) % rings->size, first = rings->size - start;
	size_t size = MIN(header.size - sizeof(header), limit);

	if (size > first) {
		memcpy(rings->joined, data + start, first);
		memcpy(rings->joined + first, data, size - first);
	}
	*body = cursor_over(size > first ? rings->joined : data + start, size);
	return header;
}

void sample_ring_skip(struct sample_ring *ring, struct perf_event_header header)
{
	__atomic_store_n(&ring->control->data_tail, ring->control->data_tail + header.size,
			 __ATOMIC_RELEASE);
}

void sample_rings_flush_losses(struct sample_rings *rings)
{
	cpu_set_t original, one;
	char name[16];

	if (sched_getaffinity(0, sizeof(original), &original) < 0 || prctl(PR_GET_NAME, name) < 0)
		return;
	for (size_t cpu = 0; cpu < rings->by_cpu.count; cpu++) {
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		if (rings->by_cpu.items[cpu].was_full && !sched_setaffinity(0, sizeof(one), &one))
			prctl(PR_SET_NAME, name);
	}
	sched_setaffinity(0, sizeof(original), &original);
}

void sample_rings_close(struct sample_rings *rings)
{
	vector_for_each (ring, &rings->by_cpu) {
		munmap(ring->control, getpagesize() + rings->size);
		close(ring->fd);
	}
	free(rings->by_cpu.items);
	rings->by_cpu = (typeof(rings->by_cpu)){0};
}
