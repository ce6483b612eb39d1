/* The source that runs bpf/sampler.bpf.c. */
#include "bpf/wire.h"
#include "capture/host.h"
#include "capture/source.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sampler.skel.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define DEBUG_VARIABLE "UNSPOOL_BPF_LOG"

struct bpf_source {
	struct source source;
	struct sampler *program;
	struct ring_buffer *ring;
	uint64_t lost_taken;
	struct {
		uint64_t until_ns;
		capture_handler *handler;
		void *context;
		struct unspool_error *error;
		int status;
	} drain;
};

/* Makes a span of each run of blocks that could be read, and returns how many there are. */
static size_t split_at_holes(const struct wire_span *wire, const uint8_t *absent,
			     const uint8_t *blocks, struct unspool_span *spans)
{
	uint64_t skip = wire->address % WIRE_BLOCK_SIZE, end = skip + wire->size;
	size_t count = 0;

	for (uint64_t at = skip, next, i = 0; at < end; at = next, i++) {
		next = MIN((i + 1) * WIRE_BLOCK_SIZE, end);
		if (absent[i])
			continue;
		if (!count || absent[i - 1])
			spans[count++] = (struct unspool_span){.address = wire->address - skip + at,
							       .data = blocks + at};
		spans[count - 1].size += next - at;
	}
	return count;
}

static int compare_spans(const void *left, const void *right)
{
	const struct unspool_span *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

/* Stacks can overlap: a signal stack may be an array in a frame of the thread's own. */
static size_t put_in_order(struct unspool_span *spans, size_t count)
{
	uint64_t end = 0;
	size_t kept = 0;

	qsort(spans, count, sizeof(*spans), compare_spans);
	for (size_t i = 0; i < count; i++) {
		struct unspool_span span = spans[i];
		uint64_t shared = end > span.address ? end - span.address : 0;

		if (shared >= span.size)
			continue;
		spans[kept++] = (struct unspool_span){.address = span.address + shared,
						      .data = (const uint8_t *)span.data + shared,
						      .size = span.size - shared};
		end = span.address + span.size;
	}
	return kept;
}

static size_t gather_spans(const struct wire_sample *wire, struct unspool_span *spans)
{
	size_t count = 0, block = 0;

	for (size_t i = 0; i < WIRE_SPAN_LIMIT && wire->stacks[i].size; i++) {
		const struct wire_span *stack = &wire->stacks[i];

		count += split_at_holes(stack, wire->absent + block,
					wire->blocks + block * WIRE_BLOCK_SIZE, spans + count);
		block += (stack->address % WIRE_BLOCK_SIZE + stack->size - 1) / WIRE_BLOCK_SIZE + 1;
	}
	if (wire->goroutine.size)
		spans[count++] = (struct unspool_span){.address = wire->goroutine.address,
						       .data = wire->goroutine_bytes,
						       .size = wire->goroutine.size};
	return put_in_order(spans, count);
}

static int on_record(void *context, void *data, size_t size)
{
	struct bpf_source *self = context;
	const struct wire_sample *wire = data;
	struct unspool_span spans[WIRE_BLOCK_LIMIT / 2 + WIRE_SPAN_LIMIT + 1];
	struct capture capture = {.cookie = wire->cookie, .cpu = wire->cpu};

	(void)size;
	capture.sample = (struct unspool_sample){
		.time_ns = wire->time_ns,
		.pid = wire->pid,
		.tid = wire->tid,
		.flags = (wire->flags & WIRE_STACK_CUT ? UNSPOOL_SAMPLE_STACK_CUT : 0) |
			 (wire->flags & WIRE_32_BIT ? UNSPOOL_SAMPLE_32_BIT : 0),
		.machine = HOST_MACHINE,
		.registers.layout =
			wire->register_count ? UNSPOOL_REGISTERS_ELF : UNSPOOL_REGISTERS_NONE,
		.registers.values = {wire->registers, wire->register_count},
		.spans = spans,
		.span_count = gather_spans(wire, spans),
		.kernel_chain = {wire->kernel_chain, wire->kernel_depth},
	};
	self->drain.status = self->drain.handler(self->drain.context, &capture, self->drain.error);
	/* Left to itself, libbpf carries on for as long as samples keep coming. */
	return self->drain.status < 0 || wire->time_ns > self->drain.until_ns ? -ECANCELED : 0;
}

static int drain(struct source *source, uint64_t until_ns, capture_handler *handler, void *context,
		 struct unspool_error *error)
{
	struct bpf_source *self = (struct bpf_source *)source;

	self->drain = (typeof(self->drain)){until_ns, handler, context, error, 0};

	bool stopped = ring_buffer__consume(self->ring) < 0;

	TRY(self->drain.status);
	return stopped;
}

static int attach(struct source *source, int event_fd, struct unspool_error *error)
{
	struct bpf_source *self = (struct bpf_source *)source;
	int program = bpf_program__fd(self->program->progs.on_perf_event);

	if (ioctl(event_fd, PERF_EVENT_IOC_SET_BPF, program) < 0)
		return fail_errno(error, "cannot attach the BPF program to a perf event");
	return 0;
}

static uint64_t take_lost(struct source *source)
{
	struct bpf_source *self = (struct bpf_source *)source;
	uint64_t before = self->lost_taken;

	self->lost_taken = __atomic_load_n(&self->program->bss->lost_samples, __ATOMIC_RELAXED);
	return self->lost_taken - before;
}

static bool find_kernel_symbol(struct source *source, uint64_t address,
			       struct kernel_symbol *symbol)
{
	struct sampler *program = ((struct bpf_source *)source)->program;
	struct wire_symbol *wire = &program->bss->symbol;
	LIBBPF_OPTS(bpf_test_run_opts, run);

	wire->address = address;
	if (bpf_prog_test_run_opts(bpf_program__fd(program->progs.name_symbol), &run) < 0)
		return false;

	char *at = strchr(wire->text, '+');

	if (!at)
		return false;
	*at = 0;
	symbol->name = wire->text;
	symbol->start = address - strtoull(at + 1, &at, 16);
	if (*at != '/')
		return false;
	symbol->end = symbol->start + strtoull(at + 1, &at, 16);
	at += strspn(at, " [");
	at[strcspn(at, " ]")] = 0;
	symbol->module = at;
	return symbol->end > address;
}

static void free_source(struct source *source)
{
	struct bpf_source *self = (struct bpf_source *)source;

	ring_buffer__free(self->ring);
	sampler__destroy(self->program);
	free(self);
}

static int explain_load_failure(struct unspool_error *error)
{
	int cause = errno;

	if (cause == EPERM)
		return fail(error,
			    "not permitted to load a BPF program: run as root (sudo), or with "
			    "CAP_BPF and CAP_PERFMON; a container must be given them too");
	if (cause == ENOSYS)
		return fail(error, "BPF is not available: the kernel needs CONFIG_BPF_SYSCALL, "
				   "and a sandbox must allow the bpf system call");
	if (access(KERNEL_BTF, R_OK) < 0)
		return fail(error, "cannot read " KERNEL_BTF
				   ": mount /sys, or boot a kernel with CONFIG_DEBUG_INFO_BTF");
	return fail(error,
		    "the kernel refused the BPF program (%s): it needs Linux 5.15 or later, and "
		    "root or both CAP_BPF and CAP_PERFMON; set " DEBUG_VARIABLE "=1 for details",
		    strerror(cause));
}

static int load(struct bpf_source *self, const struct options *options, struct unspool_error *error)
{
	uint32_t ring_size = (uint32_t)BIT(64 - __builtin_clzll(options->buffer_size - 1));
	struct stat namespace;

	if (stat("/proc/self/ns/pid", &namespace) < 0)
		return fail_errno(error, "/proc must be mounted: /proc/self/ns/pid");
	if (!getenv(DEBUG_VARIABLE))
		libbpf_set_print(NULL);
	self->program = sampler__open();
	if (!self->program)
		return fail_errno(error, "cannot open the BPF program");
	self->program->rodata->settings = (struct wire_settings){
		.stack_size = options->stack_size,
		.unknown_stack_size = options->unknown_stack_size,
		.wakeup_size = ring_size / 8,
		.pid_namespace = namespace.st_ino,
	};
	if (bpf_map__set_max_entries(self->program->maps.samples, ring_size) < 0 ||
	    sampler__load(self->program) < 0)
		return explain_load_failure(error);
	self->source.fd = bpf_map__fd(self->program->maps.samples);
	self->ring = ring_buffer__new(self->source.fd, on_record, self, NULL);
	return self->ring ? 0 : fail_errno(error, "cannot map the sample buffer");
}

int bpf_source_new(const struct options *options, struct source **source,
		   struct unspool_error *error)
{
	struct bpf_source *self = calloc(1, sizeof(*self));

	if (!self)
		return fail_memory(error);
	self->source = (struct source){.recorder = "unspool-record " UNSPOOL_VERSION " (bpf)",
				       .attach = attach,
				       .drain = drain,
				       .take_lost = take_lost,
				       .find_kernel_symbol = find_kernel_symbol,
				       .free = free_source};

	int status = load(self, options, error);

	if (status < 0)
		free_source(&self->source);
	else
		*source = &self->source;
	return status;
}
