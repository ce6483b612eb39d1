/* The source that needs no BPF: perf events copy a fixed amount of stack by themselves. */
#include "capture/sources/perf/sample.h"
#include "capture/sources/perf/sample_rings.h"
#include "capture/sources/probe_events.h"
#include "capture/system/kallsyms.h"
#include "capture/triggers/semaphore.h"
#include "capture/triggers/trigger.h"
#include "formats/base/file.h"
#include "formats/base/table.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#define LONGEST_TICK_NS (10 * NS_PER_MS)
#define FILE_LOADED (WIRE_FILE_LOADED + 1)

struct perf_source {
	struct source source;
	struct sample_rings rings;
	struct kallsyms symbols;
	const trigger_list *triggers;
	struct probe_events probes;
	struct table tracepoints; /* the number of a probe's site -> that of its tracepoint */
	struct table trigger_of;  /* a perf event's ID -> index + 1, or FILE_LOADED */
	uint32_t stack_size;
	bool user_only;
	uint64_t period_ns, lost;
};

static struct perf_event_attr describe_event(struct source *source, const struct trigger *trigger,
					     const struct probe_site *site)
{
	struct perf_source *self = (struct perf_source *)source;
	struct perf_event_attr attr = trigger->attr;

	if (trigger->type->hook != HOOK_COUNTER) {
		attr.type = PERF_TYPE_TRACEPOINT;
		attr.config = table_get_number(&self->tracepoints, site->number) ?: trigger->number;
		attr.sample_period = 1;
	}
	perf_sample_request(&attr, self->stack_size);
	attr.sig_data = 0; /* unknown before Linux 5.13 */
	attr.exclude_kernel |= self->user_only;
	attr.exclude_hv |= self->user_only;
	attr.exclude_callchain_kernel = self->user_only;
	return attr;
}

static int attach(struct source *source, const struct trigger *trigger,
		  const struct probe_site *site, int event_fd, int cpu, struct unspool_error *error)
{
	struct perf_source *self = (struct perf_source *)source;
	uint64_t id;

	if (ioctl(event_fd, PERF_EVENT_IOC_SET_OUTPUT, self->rings.by_cpu.items[cpu].fd) < 0 ||
	    ioctl(event_fd, PERF_EVENT_IOC_ID, &id) < 0)
		return fail_errno(error, "cannot give a perf event its buffer");
	if (!table_put_number(&self->trigger_of, id,
			      site->tells_of_load ? FILE_LOADED
						  : trigger - self->triggers->items + 1))
		return fail_memory(error);
	return 0;
}

/* What a throttled timer missed is estimated as the sideband does it. */
static void note_losses(struct perf_source *self, struct sample_ring *ring, uint32_t type,
			struct cursor body)
{
	uint64_t first = cursor_u64(&body), second = cursor_u64(&body);

	if (type == PERF_RECORD_LOST) {
		self->lost += second;
	} else if (type == PERF_RECORD_THROTTLE) {
		ring->throttled_ns = first;
	} else if (type == PERF_RECORD_UNTHROTTLE && ring->throttled_ns) {
		self->lost += MIN(first - ring->throttled_ns, LONGEST_TICK_NS) / self->period_ns;
		ring->throttled_ns = 0;
	}
}

/* Moves on to a ring's next sample, and returns its time, or UINT64_MAX if there is none. */
static uint64_t next_time(struct perf_source *self, struct sample_ring *ring)
{
	for (;;) {
		struct cursor body;
		struct perf_event_header header =
			sample_rings_peek(&self->rings, ring, 2 * sizeof(uint64_t), &body);

		if (!header.size)
			return UINT64_MAX;
		if (header.type == PERF_RECORD_SAMPLE)
			return perf_sample_time(body);
		note_losses(self, ring, header.type, body);
		sample_ring_skip(ring, header);
	}
}

/* The ring with the earliest sample before a time, or NULL. */
static struct sample_ring *earliest(struct perf_source *self, uint64_t before_ns)
{
	struct sample_ring *found = NULL;

	vector_for_each (ring, &self->rings.by_cpu) {
		uint64_t time_ns = next_time(self, ring);

		if (time_ns < before_ns) {
			before_ns = time_ns;
			found = ring;
		}
	}
	return found;
}

/* Later samples can wait: the rings signal again for each share of them that fills. */
static int drain(struct source *source, uint64_t until_ns, enum wait_report report,
		 struct item_handler handler, struct unspool_error *error)
{
	struct perf_source *self = (struct perf_source *)source;

	(void)report;
	for (struct sample_ring *ring; (ring = earliest(self, until_ns));) {
		struct cursor body;
		struct capture capture;
		struct unspool_span stack;
		struct perf_event_header header =
			sample_rings_peek(&self->rings, ring, SIZE_MAX, &body);

		perf_sample_capture(body, &capture, &stack);
		capture.trigger = table_get_number(&self->trigger_of, capture.cookie) - 1;
		/* By the last drain the probes are gone, and nothing would lower a semaphore. */
		if (capture.trigger != WIRE_FILE_LOADED)
			TRY(handler.handle(handler.context,
					   (struct source_item){.capture = &capture}, error));
		else if (until_ns != UINT64_MAX)
			semaphores_mend(self->triggers, capture.sample.pid);
		sample_ring_skip(ring, header);
	}
	if (until_ns == UINT64_MAX) {
		sample_rings_flush_losses(&self->rings);
		vector_for_each (ring, &self->rings.by_cpu)
			next_time(self, ring);
	}
	return false;
}

static uint64_t count_losses(struct source *source, enum loss_kind kind)
{
	return kind == LOSS_SAMPLES ? ((struct perf_source *)source)->lost : 0;
}

static bool find_kernel_symbol(struct source *source, uint64_t address,
			       struct kernel_symbol *symbol)
{
	return kallsyms_find(&((struct perf_source *)source)->symbols, address, symbol);
}

static void free_source(struct source *source)
{
	struct perf_source *self = (struct perf_source *)source;

	sample_rings_close(&self->rings);
	probe_events_remove(&self->probes);
	table_free(&self->tracepoints);
	table_free(&self->trigger_of);
	kallsyms_free(&self->symbols);
	close_pointed(&source->fd);
	free(self);
}

static bool may_sample_kernel(void)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
	struct unspool_error ignored;
	AUTO_CLOSE int fd = perf_open_own_event(attr, -1, &ignored);

	return fd >= 0;
}

static bool fires_only_in_kernel(const struct trigger *trigger)
{
	const struct perf_event_attr *attr = &trigger->attr;

	return trigger->type->hook != HOOK_COUNTER || attr->exclude_user ||
	       (attr->type == PERF_TYPE_SOFTWARE &&
		(attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		 attr->config == PERF_COUNT_SW_CPU_MIGRATIONS));
}

/* The tracepoint of a trigger's first site has all of those that give samples. */
static int define_probe(struct perf_source *self, const struct trigger *trigger,
			const struct probe_site *site, struct unspool_error *error)
{
	AUTO_CLOSE int file =
		trigger->type->hook == HOOK_UPROBE ? open(trigger->place, O_PATH | O_CLOEXEC) : -1;

	TRY(probe_events_begin(&self->probes, error));
	if (trigger->type->hook == HOOK_KPROBE)
		TRY(probe_events_add_kprobe(&self->probes, trigger->place, error));
	vector_for_each (each, &trigger->sites)
		if (trigger->type->hook == HOOK_UPROBE &&
		    (each == site || (!each->tells_of_load && !site->tells_of_load)))
			TRY(probe_events_add_uprobe(&self->probes, file, each->offset,
						    each->semaphore, error));

	int number = probe_events_end(&self->probes, error);

	TRY(number);
	return table_put_number(&self->tracepoints, site->number, (uint64_t)number)
		       ? 0
		       : fail_memory(error);
}

static int set_up_triggers(struct perf_source *self, struct unspool_error *error)
{
	vector_for_each (trigger, self->triggers) {
		if (self->user_only && trigger->type->hook != HOOK_NONE &&
		    fires_only_in_kernel(trigger))
			return fail(error,
				    "%s: not permitted to watch the kernel: run as root (sudo)",
				    trigger->name);
		if (trigger->type->hook == HOOK_UPROBE || trigger->type->hook == HOOK_KPROBE)
			vector_for_each (site, &trigger->sites)
				if ((site == trigger->sites.items || site->tells_of_load) &&
				    define_probe(self, trigger, site, error) < 0)
					return error_prefix(error, trigger->name);
	}
	return 0;
}

static int watch_rings(struct perf_source *self, struct unspool_error *error)
{
	struct epoll_event event = {.events = EPOLLIN};

	self->source.fd = epoll_create1(EPOLL_CLOEXEC);
	if (self->source.fd < 0)
		return fail_errno(error, "cannot wait for samples");
	vector_for_each (ring, &self->rings.by_cpu)
		if (epoll_ctl(self->source.fd, EPOLL_CTL_ADD, ring->fd, &event) < 0)
			return fail_errno(error, "cannot wait for samples");
	return 0;
}

static void describe_limits(const struct perf_source *self, struct backend *backend,
			    bool short_of_memory)
{
	snprintf(backend->limits, sizeof(backend->limits),
		 "the perf backend copies at most %u bytes of one stack%s, and costs more than "
		 "BPF%s%s",
		 self->stack_size, short_of_memory ? " (raise ulimit -l for more)" : "",
		 self->probes.count ? "; probes give no arguments" : "",
		 self->user_only	       ? "; time in the kernel is not sampled"
		 : !self->symbols.sorted.count ? "; kernel functions are not named"
					       : "");
}

int perf_backend_open(struct backend *backend, const struct options *options,
		      const trigger_list *triggers, struct unspool_error *error)
{
	const uint64_t wanted = MIN(options->stack_size, PERF_STACK_LIMIT) & ~7ULL;
	struct perf_source *self = calloc(1, sizeof(*self));

	if (!self)
		return fail_memory(error);
	self->source = (struct source){-1,	     describe_event,	 attach,     drain,
				       count_losses, find_kernel_symbol, free_source};
	self->triggers = triggers;
	*backend = (struct backend){.recorder = "unspool-record " UNSPOOL_VERSION " (perf)",
				    .source = &self->source,
				    .kallsyms = &self->symbols,
				    .has_cpu_buffers = true};
	TRY(sample_rings_open(&self->rings, options->buffer_size, error));
	TRY(watch_rings(self, error));
	self->stack_size = MIN(wanted, self->rings.size / 4);
	self->period_ns = NS_PER_SECOND / options->frequency;
	self->user_only = !may_sample_kernel();
	TRY(set_up_triggers(self, error));
	/* Now, because the rings would overflow in the time that it takes. */
	if (!self->user_only)
		TRY(kallsyms_load(&self->symbols, error));
	describe_limits(self, backend, self->stack_size < wanted);
	return 0;
}
