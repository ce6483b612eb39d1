/* The source that runs bpf/sampler.bpf.c. */
#include "capture/sources/bpf/blocked.h"
#include "capture/sources/bpf/chains.h"
#include "capture/sources/bpf/decode.h"
#include "capture/sources/bpf/programs.h"
#include "capture/sources/bpf/surroundings.h"
#include "capture/sources/source.h"
#include "capture/system/host.h"
#include "capture/system/proc.h"
#include "capture/triggers/list.h"
#include "capture/triggers/semaphore.h"
#include "formats/base/text.h"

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
	struct bpf_triggers triggers;
	struct bpf_decoder decoder;
	struct bpf_chains chains;
	struct blocked blocked;
	struct surroundings surroundings;
	struct table roles; /* kernel address -> enum kernel_role */
	uint64_t lost_taken, skipped_taken, lost_frees_taken;
	uint64_t stopped_ns;
	char limits[1024];
	struct {
		uint64_t until_ns;
		capture_handler *handler;
		void *context;
		struct unspool_error *error;
		int status;
	} drain;
};

enum kernel_role {
	ROLE_ORDINARY = 1,
	ROLE_TRACING, /* it only leads to the program */
	ROLE_INTERRUPT,
};

static enum kernel_role role_of_name(const char *name)
{
	static const char *const tracing[] = {
		"bpf_prog_",	 "bpf_trace_run",	"__bpf_trace_",	      "__traceiter_",
		"bpf_get_stack", "trace_syscall_enter", "syscall_trace_enter"};
	static const char *const interrupts[] = {
		"asm_sysvec_",	  "asm_common_interrupt", "fred_extint",
		"gic_handle_irq", "do_interrupt_handler", "el1_interrupt",
		"el0_interrupt",  "handle_riscv_irq",	  "do_irq"};

	for (size_t i = 0; i < ARRAY_SIZE(tracing); i++)
		if (starts_with(name, tracing[i]))
			return ROLE_TRACING;
	for (size_t i = 0; i < ARRAY_SIZE(interrupts); i++)
		if (starts_with(name, interrupts[i]))
			return ROLE_INTERRUPT;
	return ROLE_ORDINARY;
}

static enum kernel_role role_at(struct bpf_source *self, uint64_t address)
{
	enum kernel_role role = table_get_number(&self->roles, address);
	struct kernel_symbol symbol;

	if (role)
		return role;
	role = self->source.find_kernel_symbol(&self->source, address, &symbol)
		       ? role_of_name(symbol.name)
		       : ROLE_TRACING;
	/* Without memory it is just worked out again. */
	table_put_number(&self->roles, address, role);
	return role;
}

/* A raw tracepoint's chain starts in the program itself. */
static void drop_tracing_frames(struct bpf_source *self, struct unspool_words *chain)
{
	while (chain->count && role_at(self, word_at(*chain, 0)) == ROLE_TRACING)
		*chain =
			(struct unspool_words){(const uint64_t *)chain->data + 1, chain->count - 1};
}

static bool is_in_interrupt(struct bpf_source *self, struct unspool_words chain)
{
	for (size_t i = 0; i < chain.count; i++)
		if (role_at(self, word_at(chain, i)) == ROLE_INTERRUPT)
			return true;
	return false;
}

static bool entered_by_int3(struct bpf_source *self, struct unspool_words chain)
{
	struct kernel_symbol symbol;

	return chain.count &&
	       self->source.find_kernel_symbol(&self->source, word_at(chain, chain.count - 1),
					       &symbol) &&
	       strcmp(symbol.name, "asm_exc_int3") == 0;
}

static int hand_on(void *context, struct capture *capture, struct unspool_error *error)
{
	struct bpf_source *self = context;

	TRY(bpf_chains_resolve(&self->chains, capture, error));
	return self->drain.handler(self->drain.context, capture, error);
}

static bool has_raw_tracepoint(enum trigger_kind kind)
{
	return kind == TRIGGER_SYSCALL || kind == TRIGGER_SIGNAL || kind == TRIGGER_OFFCPU ||
	       kind == TRIGGER_RUNQUEUE || kind == TRIGGER_WAKEUP || kind == TRIGGER_CRASH;
}

static int on_sample(struct bpf_source *self, const struct wire_sample *wire,
		     struct unspool_error *error)
{
	enum trigger_kind kind = self->triggers.list->items[wire->trigger].kind;
	struct capture capture = {.trigger = wire->trigger,
				  .cpu = wire->cpu,
				  .literals = self->decoder.literals,
				  .vector_length = wire->vector_length,
				  .call = wire->call,
				  .call_key = wire->call_key,
				  .call_may_move = wire->flags & WIRE_CALL_MAY_MOVE};

	self->decoder.wanted_strings = self->triggers.list->items[wire->trigger].strings;
	TRY(bpf_decode(&self->decoder, wire, &capture.sample, error));
	bpf_chains_claim(&self->chains, wire, &capture);
	if (kind == TRIGGER_PERF && (wire->flags & WIRE_AFTER_BREAKPOINT) &&
	    entered_by_int3(self, capture.sample.kernel_chain))
		bpf_rewind_breakpoint(&self->decoder, &capture.sample);
	if (has_raw_tracepoint(kind))
		drop_tracing_frames(self, &capture.sample.kernel_chain);
	/* The thread that an interrupt happens to hit has woken nobody. */
	if (kind == TRIGGER_WAKEUP && is_in_interrupt(self, capture.sample.kernel_chain))
		return 0;
	if (kind == TRIGGER_WAKEUP)
		capture.sample.woken_tid = (uint32_t)wire->period;
	if (kind == TRIGGER_OFFCPU || kind == TRIGGER_RUNQUEUE)
		return blocked_hold(&self->blocked, wire->cookie, &capture, error);
	if (wire->signal && load_u32(wire->signal_info) == wire->signal)
		capture.sample.siginfo =
			signal_info_read(cursor_over(wire->signal_info, sizeof(wire->signal_info)),
					 sizeof(uint64_t));
	if (kind == TRIGGER_CRASH)
		TRY(surroundings_add_to(&self->surroundings, wire->cookie, &capture.sample, error));
	else
		capture.cookie = wire->cookie;
	return hand_on(self, &capture, error);
}

static int take_record(struct bpf_source *self, const void *data, size_t size,
		       struct unspool_error *error)
{
	const struct wire_resume *resume = data;
	const struct wire_sample *sample = data;

	switch (((const struct wire_head *)data)->kind) {
	case WIRE_RESUME:
		return blocked_resume(&self->blocked, resume->task, resume->time_ns, hand_on, self,
				      error);
	case WIRE_WOKEN:
		return blocked_wake(&self->blocked, resume->task, resume->time_ns, hand_on, self,
				    error);
	case WIRE_RETURN:
	case WIRE_ABANDON:
	case WIRE_UNTIMED:
	case WIRE_TAIL_CALL:
	case WIRE_FREE:
		return self->drain.handler(
			self->drain.context,
			&(struct capture){.sample.time_ns = load_u64(data), .outcome = data},
			error);
	case WIRE_UNPROBED_PROCESS:
	case WIRE_UNPROBED_RETURN:
		return self->stopped_ns ? 0 : keeper_request(&self->triggers.keeper, data, error);
	case WIRE_OBJECT:
		return bpf_chains_take_object(&self->chains, data, size, error);
	case WIRE_MEMORY:
		return surroundings_take(&self->surroundings, data, error);
	case WIRE_CHAIN:
		return bpf_chains_take_chain(&self->chains, data, size, error);
	default:
		if (sample->trigger != WIRE_FILE_LOADED)
			return on_sample(self, sample, error);
		semaphores_mend(self->triggers.list, sample->pid);
		return 0;
	}
}

static int on_record(void *context, void *data, size_t size)
{
	struct bpf_source *self = context;

	self->drain.status = take_record(self, data, size, self->drain.error);
	/* Left to itself, libbpf carries on for as long as samples keep coming. */
	return self->drain.status < 0 || load_u64(data) > self->drain.until_ns ? -ECANCELED : 0;
}

static int drain(struct source *source, uint64_t until_ns, capture_handler *handler, void *context,
		 struct unspool_error *error)
{
	struct bpf_source *self = (struct bpf_source *)source;

	self->drain = (typeof(self->drain)){until_ns, handler, context, error, 0};

	bool stopped = ring_buffer__consume(self->ring) < 0;

	TRY(self->drain.status);
	TRY(blocked_report(&self->blocked, self->stopped_ns ?: until_ns,
			   self->stopped_ns ? WAITS_CUT : source->wait_report, hand_on, self,
			   error));
	source->wait_report = WAITS_HOLD;
	return stopped;
}

static int follow(struct source *source, uint32_t pid, bool on_exec, struct unspool_error *error)
{
	struct bpf_source *self = (struct bpf_source *)source;

	TRY(bpf_triggers_follow(&self->triggers, pid, on_exec, error));
	if (on_exec)
		semaphores_mend_at_start(self->triggers.list, pid);
	return 0;
}

static int follow_cgroup(struct source *source, int cgroup_fd, struct unspool_error *error)
{
	return bpf_triggers_follow_cgroup(&((struct bpf_source *)source)->triggers, cgroup_fd,
					  error);
}

static int add_recipe(struct source *source, const char *runtime, const struct recipe *recipe,
		      struct unspool_error *error)
{
	return bpf_chains_add_recipe(&((struct bpf_source *)source)->chains, runtime, recipe,
				     error);
}

static int add_home(struct source *source, uint64_t key, struct wire_home home,
		    struct unspool_error *error)
{
	return bpf_chains_add_home(&((struct bpf_source *)source)->chains, key, home, error);
}

static int list_threads(struct source *source, thread_list *threads, struct unspool_error *error)
{
	const struct bpf_link *link = ((struct bpf_source *)source)->program->links.list_threads;
	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(link));
	size_t size = 0;

	for (ssize_t more = fd < 0 ? -1 : 1; more; size += (size_t)MAX(more, 0)) {
		if (more < 0 && errno != EAGAIN)
			return fail_errno(error, "cannot list the threads");
		if (!vector_reserve(threads, size / sizeof(*threads->items) + 64))
			return fail_memory(error);
		more = read(fd, (uint8_t *)threads->items + size, 63 * sizeof(*threads->items));
	}
	threads->count = size / sizeof(*threads->items);
	return 0;
}

static bool mark_wait(struct source *source, uint64_t task, uint64_t time_ns)
{
	return !bpf_map_update_elem(((struct bpf_source *)source)->blocked.map_fd, &task, &time_ns,
				    BPF_NOEXIST);
}

static int hold_wait(struct source *source, uint64_t task, const struct capture *capture,
		     struct unspool_error *error)
{
	return blocked_hold(&((struct bpf_source *)source)->blocked, task, capture, error);
}

/* What would become of a call if recording ended now; 0 if it isn't under way. */
static enum wire_kind fate_of_call(struct source *source, const struct wire_call_key *key,
				   uint64_t call)
{
	const struct sampler *program = ((struct bpf_source *)source)->program;
	struct wire_open_call open;

	if (bpf_map_lookup_elem(bpf_map__fd(program->maps.calls), key, &open) < 0 ||
	    open.number != call)
		return 0;
	return key->sp && open.state & WIRE_MAY_BE_MISSED && !program->data->follows_tail_calls
		       ? WIRE_UNTIMED
		       : WIRE_ABANDON;
}

static bool has_call(struct source *source, const struct wire_call_key *key, uint64_t call)
{
	return fate_of_call(source, key, call) == WIRE_ABANDON;
}

static enum wire_kind close_call(struct source *source, const struct wire_call_key *key,
				 uint64_t call)
{
	const enum wire_kind fate = fate_of_call(source, key, call);
	int map = bpf_map__fd(((struct bpf_source *)source)->program->maps.calls);

	return fate && bpf_map_delete_elem(map, key) == 0 ? fate : 0;
}

static bool take_lost_frees(struct source *source)
{
	struct bpf_source *self = (struct bpf_source *)source;
	uint64_t before = self->lost_frees_taken;

	self->lost_frees_taken = __atomic_load_n(&self->program->bss->lost_frees, __ATOMIC_RELAXED);
	return self->lost_frees_taken != before;
}

static void stop(struct source *source)
{
	struct bpf_source *self = (struct bpf_source *)source;

	self->stopped_ns = host_now();
	bpf_triggers_stop(&self->triggers);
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

	self->lost_taken = __atomic_load_n(&self->program->bss->lost_samples, __ATOMIC_RELAXED) +
			   self->blocked.lost + bpf_triggers_missed(&self->triggers);
	return self->lost_taken - before;
}

static uint64_t take_skipped(struct source *source)
{
	struct bpf_source *self = (struct bpf_source *)source;
	uint64_t before = self->skipped_taken;

	self->skipped_taken =
		__atomic_load_n(&self->program->bss->skipped_samples, __ATOMIC_RELAXED);
	return self->skipped_taken - before;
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

	bpf_triggers_close(&self->triggers);
	bpf_chains_free(&self->chains);
	blocked_free(&self->blocked);
	surroundings_free(&self->surroundings);
	buffer_free(&self->decoder.copy);
	table_free(&self->roles);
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

/* As on Debian's riscv64. */
static bool is_jit_off(void)
{
	CLEANUP(buffer_free) struct buffer setting = {0};
	struct unspool_error ignored;

	return proc_read(&setting, &ignored, "/proc/sys/net/core/bpf_jit_enable") == 0 &&
	       setting.data[0] == '0';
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
		.recorder_pid = (uint64_t)getpid(),
		.page_size = (uint64_t)getpagesize(),
		.rate_limit = options->rate_limit,
		.times_calls = options->returns,
		.call_backlog = ring_size / 2,
		.alloc_interval = options->alloc_interval,
		.alloc_backlog = ring_size - ring_size / 4,
		.is_interpreted = is_jit_off(),
	};
	self->triggers.options = options;
	self->triggers.program = self->chains.program = self->program;
	TRY(bpf_chains_prepare(&self->chains, options->interpreters, error));
	self->decoder.string_arguments = options->string_arguments;
	TRY(bpf_triggers_prepare(&self->triggers, options->string_arguments, error));
	if (bpf_map__set_max_entries(self->program->maps.samples, ring_size) < 0 ||
	    sampler__load(self->program) < 0)
		return explain_load_failure(error);
	TRY(bpf_triggers_attach(&self->triggers, error));
	self->blocked.map_fd = bpf_map__fd(self->program->maps.blocked);
	self->blocked.runqueue_trigger = self->program->rodata->settings.runqueue_trigger;
	self->source.fd = bpf_map__fd(self->program->maps.samples);
	self->ring = ring_buffer__new(self->source.fd, on_record, self, NULL);
	return self->ring ? 0 : fail_errno(error, "cannot map the sample buffer");
}

int bpf_source_new(const struct options *options, const trigger_list *triggers,
		   struct source **source, struct unspool_error *error)
{
	struct bpf_source *self = calloc(1, sizeof(*self));

	if (!self)
		return fail_memory(error);
	self->source = (struct source){.recorder = "unspool-record " UNSPOOL_VERSION " (bpf)",
				       .attach = attach,
				       .follow = follow,
				       .follow_cgroup = follow_cgroup,
				       .add_recipe = add_recipe,
				       .add_home = add_home,
				       .list_threads = list_threads,
				       .mark_wait = mark_wait,
				       .hold_wait = hold_wait,
				       .has_call = has_call,
				       .close_call = close_call,
				       .take_lost_frees = take_lost_frees,
				       .stop = stop,
				       .drain = drain,
				       .take_skipped = take_skipped,
				       .take_lost = take_lost,
				       .find_kernel_symbol = find_kernel_symbol,
				       .free = free_source};
	self->triggers.list = triggers;
	triggers_add_caveats(triggers, self->limits, sizeof(self->limits));

	int status = load(self, options, error);
	size_t used = strlen(self->limits), refused = self->triggers.uprobes.refused;

	if (refused)
		snprintf(self->limits + used, sizeof(self->limits) - used,
			 "%sleft out %zu matching function%s that the kernel cannot probe",
			 used ? "; " : "", refused, plural(refused));
	self->source.limits = *self->limits ? self->limits : NULL;
	if (status < 0)
		free_source(&self->source);
	else
		*source = &self->source;
	return status;
}
