#include "capture/targets/one_shot.h"

#include "capture/system/host.h"

#include <sys/ioctl.h>

/* Not every kernel stops a timer that runs a BPF program, so this one is no faster than `-F 1000`.
 */
#define BPF_PERIOD_NS NS_PER_MS
/* Without root, a tick counts only in user code, where a thread may be for a moment at a time. */
#define PERF_PERIOD_NS 20011
#define REARM_NS (200 * NS_PER_MS)
/* Descriptors that are left for reading /proc. */
#define SPARE_FILES 64

static int add_event(struct one_shot *shot, struct source *source, const struct trigger *trigger,
		     struct perf_event_attr attr, uint32_t tid, int cpu,
		     struct unspool_error *error)
{
	if (!vector_reserve(&shot->events, shot->events.count + 1))
		return fail_memory(error);

	int fd = perf_open_thread_event(attr, tid, cpu, error);

	TRY(fd);
	shot->events.items[shot->events.count++] = fd;
	if (fd + SPARE_FILES > sysconf(_SC_OPEN_MAX))
		return fail(error, "too many open files: raise the hard limit (ulimit -Hn)");
	return source->attach(source, trigger, trigger->sites.items, fd, cpu, error);
}

static int open_events(struct one_shot *shot, struct sequencer *sequencer,
		       const struct trigger *trigger, uint32_t tid, struct unspool_error *error)
{
	struct source *source = sequencer->backend->source;
	const bool is_by_cpu = sequencer->backend->has_cpu_buffers;
	struct perf_event_attr attr = source->describe_event(source, trigger, trigger->sites.items);

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_TASK_CLOCK;
	attr.sample_period = is_by_cpu ? PERF_PERIOD_NS : BPF_PERIOD_NS;
	if (!is_by_cpu)
		return add_event(shot, source, trigger, attr, tid, -1, error);
	vector_for_each (ring, &sequencer->sideband->perf->rings)
		TRY(add_event(shot, source, trigger, attr, tid, ring->cpu, error));
	return 0;
}

int one_shot_arm(struct one_shot *shot, struct sequencer *sequencer, const struct trigger *trigger,
		 uint32_t tid, struct unspool_error *error)
{
	const uint64_t now = host_now();

	if (shot->events.count && now - shot->armed_ns < REARM_NS)
		return 0;
	/* Anew, because refreshing an event that hasn't fired would add to the samples it may take.
	 */
	one_shot_close(shot);
	shot->armed_ns = now;

	int status = open_events(shot, sequencer, trigger, tid, error);

	vector_for_each (fd, &shot->events)
		if (!status && ioctl(*fd, PERF_EVENT_IOC_REFRESH, 1) < 0)
			status = fail_errno(error, "cannot enable a perf event");
	if (status < 0)
		one_shot_close(shot);
	return status;
}

void one_shot_close(struct one_shot *shot)
{
	vector_for_each (fd, &shot->events)
		close(*fd);
	free(shot->events.items);
	*shot = (struct one_shot){0};
}
