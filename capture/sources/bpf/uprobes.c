#include "capture/sources/bpf/uprobes.h"

#include "capture/system/perf.h"
#include "capture/system/proc.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sampler.skel.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

/*
 * The kernel looks at an instruction only when it first sets a probe there, and if that is as a
 * file is mapped, it keeps a refusal to itself. So a process of the recorder's own maps the files
 * first.
 */

static bool stays_unchanged(const struct planned_probe *probe, const uint8_t *mapped)
{
	return mapped && mapped != MAP_FAILED &&
	       memcmp(mapped + probe->offset, probe->file->binary.file.data + probe->offset,
		      MIN(sizeof(uint32_t), probe->file->binary.file.size - probe->offset)) == 0;
}

static _Noreturn void map_probed_files(const struct probe_set *set, int channel)
{
	struct table maps = {0}; /* by descriptor */
	bool is_refused;

	if (read(channel, &is_refused, 1) != 1)
		_exit(EXIT_FAILURE);
	vector_for_each (probe, &set->probes) {
		const struct probed_file *file = probe->file;
		void *mapped = table_get(&maps, file->fd);

		/* The kernel would take 32-bit code for the recorder's kind, and remember it so. */
		if (!mapped && file->binary.image.machine == HOST_MACHINE) {
			mapped = mmap(NULL, file->binary.file.size, PROT_READ, MAP_PRIVATE,
				      file->fd, 0);
			table_put(&maps, file->fd, mapped);
		}
		is_refused = stays_unchanged(probe, mapped);
		(void)!write(channel, &is_refused, 1);
	}
	_exit(EXIT_SUCCESS);
}

/*
 * Marks each of the set's probes that the kernel refused. Returns the descriptor of an event on the
 * set's tracepoint, whose process has ended.
 */
static int find_refused(const struct probe_set *set, uint64_t tracepoint, bool *is_refused,
			struct unspool_error *error)
{
	/* With enable_on_exec, what is mapped already is left alone. */
	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT, .config = tracepoint, .enable_on_exec = 1};
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(error, "cannot set the probe");

	pid_t child = fork();

	if (!child) {
		close(ends[0]);
		map_probed_files(set, ends[1]);
	}
	close(ends[1]);

	int event = child < 0 ? -1 : perf_open_disabled(attr, child, -1);

	if (event < 0)
		error_set_errno(error, "cannot set the probe");
	else if (send(ends[0], "", 1, MSG_NOSIGNAL) == 1)
		(void)!recv(ends[0], is_refused, set->probes.count, MSG_WAITALL);
	close(ends[0]);
	if (child > 0)
		waitpid(child, NULL, 0);
	return event < 0 ? UNSPOOL_ERROR_SYSTEM : event;
}

#define KERNEL_ENOTSUPP 524
#define SPARE_EVENTS 256

/* A thread of -1 stands for all. */
static int open_event(struct perf_event_attr attr, int tid)
{
	return perf_open_disabled(attr, tid, tid < 0 ? sched_getcpu() : -1);
}

int uprobes_prepare(struct uprobes *uprobes, const trigger_list *triggers,
		    struct unspool_error *error)
{
	struct wire_settings *settings = &uprobes->program->rodata->settings;
	size_t count = 0;

	TRY(plan_add_entries(&uprobes->plan, triggers, error));
	TRY(plan_add_returns(&uprobes->plan, error));
	vector_for_each (set, &uprobes->plan.sets) {
		count += (*set)->probes.count;
		vector_for_each (probe, &(*set)->probes)
			if (probe->site) {
				settings->probes_goroutines |= probe->site->is_in_task;
				settings->may_pop_arguments |= probe->site->is_undescribed;
			}
	}
	if (count) {
		AUTO_CLOSE int event = open_event(perf_unswappable_attr, 0);

		settings->sets_uprobes = true;
		/* Each new process is then given an event that outlasts any exit. */
		settings->reports_forks = event < 0;
		count += 2 * (size_t)LATE_PROBE_LIMIT; /* the last site has its bypasses too */
	}
	if (bpf_map__set_max_entries(uprobes->program->maps.probes, count ?: 1) < 0)
		return fail_errno(error, "cannot size the BPF maps");
	return 0;
}

/* Returns the tracepoint's number. */
static int define(struct uprobes *uprobes, const struct probe_set *set, struct unspool_error *error)
{
	TRY(probe_events_begin(&uprobes->definitions, error));
	vector_for_each (probe, &set->probes)
		TRY(probe_events_add_uprobe(&uprobes->definitions, probe->file->fd, probe->offset,
					    table_get_number(&uprobes->plan.semaphores,
							     place_key(probe->file, probe->offset)),
					    error));
	return probe_events_end(&uprobes->definitions, error);
}

static int note_refusal(struct uprobes *uprobes, struct probe_set *set,
			const struct planned_probe *refused, struct unspool_error *error)
{
	if (refused->trigger && !refused->trigger->is_pattern && set->kind == SET_EVENTS) {
		uprobes->at_fault = refused->trigger;
		return fail_unprobeable(error, refused->offset);
	}
	uprobes->refused += refused->trigger != NULL;
	vector_for_each (probe, &set->probes)
		if (!refused->trigger && refused->wire.roles & ~WIRE_RESUMES &&
		    probe->wire.roles & WIRE_ENTRY && probe->wire.site == refused->wire.site &&
		    set->kind != SET_BORROWED)
			probe_give_up_exits(probe);
	return 0;
}

/* Returns how many there were. A single one would keep all from being set in a running process. */
static int drop_refused(struct uprobes *uprobes, struct probe_set *set, const bool *is_refused,
			struct unspool_error *error)
{
	const size_t count = set->probes.count;

	for (size_t i = 0; i < count; i++)
		if (is_refused[i])
			TRY(note_refusal(uprobes, set, &set->probes.items[i], error));
	table_free(&set->by_place);
	set->probes.count = 0;
	for (size_t i = 0; i < count; i++) {
		if (is_refused[i])
			continue;

		const struct planned_probe probe = set->probes.items[i];
		struct planned_probe *kept = set_add_probe(set, probe.file, probe.offset);

		TRY_ALLOC(kept, error);
		*kept = probe;
	}
	return (int)(count - set->probes.count);
}

/* Returns an event that keeps the tracepoint ready, or fails with nothing left in the set. */
static int define_accepted(struct uprobes *uprobes, struct probe_set *set, uint64_t *id,
			   struct unspool_error *error)
{
	AUTO_FREE bool *is_refused = calloc(set->probes.count, sizeof(*is_refused));
	int number = is_refused ? define(uprobes, set, error) : fail_memory(error);

	TRY(number);
	*id = (uint64_t)number;

	int event = find_refused(set, *id, is_refused, error);
	int dropped = event < 0 ? event : drop_refused(uprobes, set, is_refused, error);

	if (!dropped)
		return event;
	close_pointed(&event);
	if (dropped < 0)
		return dropped;
	return set->probes.count ? define_accepted(uprobes, set, id, error)
				 : fail(error, "the kernel cannot probe any of those instructions");
}

static int describe_probes(const struct uprobes *uprobes, const struct probe_set *set,
			   uint32_t cookie, struct unspool_error *error)
{
	vector_for_each (probe, &set->probes) {
		struct wire_probe_key key = {.offset = probe->offset, .set = cookie};

		snprintf(key.file, sizeof(key.file), "%d", probe->file->fd);
		if (bpf_map_update_elem(bpf_map__fd(uprobes->program->maps.probes), &key,
					&probe->wire, BPF_ANY) < 0)
			return fail_errno(error, "cannot describe the probes");
	}
	return 0;
}

static int add_tracepoint(struct uprobes *uprobes, struct probe_set *set,
			  struct unspool_error *error)
{
	struct tracepoint tracepoint = {.set = set};

	TRY_ALLOC(vector_reserve(&uprobes->tracepoints, uprobes->tracepoints.count + 1), error);

	int event = define_accepted(uprobes, set, &tracepoint.id, error);

	TRY(event);

	LIBBPF_OPTS(bpf_perf_event_opts, options, .bpf_cookie = uprobes->definitions.count);

	tracepoint.link = bpf_program__attach_perf_event_opts(
		set->kind == SET_ALLOCATORS ? uprobes->program->progs.on_allocator
					    : uprobes->program->progs.on_uprobe,
		event, &options);
	if (!tracepoint.link) {
		error_set_errno(error, "cannot attach the BPF program to the probes");
		close(event);
		return UNSPOOL_ERROR_SYSTEM;
	}
	uprobes->tracepoints.items[uprobes->tracepoints.count++] = tracepoint;
	return describe_probes(uprobes, set, uprobes->definitions.count, error);
}

int uprobes_define(struct uprobes *uprobes, struct unspool_error *error)
{
	vector_for_each (each, &uprobes->plan.sets) {
		struct probe_set *set = *each;

		if (!set->probes.count)
			continue;
		uprobes->at_fault = set->probes.items->trigger;
		if (add_tracepoint(uprobes, set, error) < 0 &&
		    (uprobes->at_fault || error_is_fatal(error)))
			return uprobes->at_fault ? error_prefix(error, uprobes->at_fault->name)
						 : error->status;
	}
	return 0;
}

static int keep_event(struct tracepoint *tracepoint, struct perf_event_attr attr, int tid,
		      struct unspool_error *error)
{
	TRY_ALLOC(vector_reserve(&tracepoint->events, tracepoint->events.count + 1), error);

	int event = open_event(attr, tid);

	if (event >= 0)
		tracepoint->events.items[tracepoint->events.count++] = event;
	else if (errno == KERNEL_ENOTSUPP || errno == EOPNOTSUPP)
		return fail(error, "the kernel cannot probe one of the instructions; narrow the "
				   "pattern, or try SYMBOL+OFFSET with the next one");
	else if (errno != ESRCH)
		return fail_errno(error, "cannot set the probes in process %d", tid);
	return 0;
}

/* Failing the unswappable kind, an event that isn't inherited keeps the next generation apart. */
static int add_event(const struct uprobes *uprobes, struct tracepoint *tracepoint, int tid,
		     struct unspool_error *error)
{
	const bool may_swap = uprobes->program->rodata->settings.reports_forks;
	struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};

	if (may_swap && tid >= 0 && tracepoint == uprobes->tracepoints.items)
		TRY(keep_event(tracepoint, attr, tid, error));
	if (!may_swap)
		attr = perf_unswappable_attr;
	attr.type = PERF_TYPE_TRACEPOINT;
	attr.config = tracepoint->id;
	attr.inherit = tid >= 0;
	return keep_event(tracepoint, attr, tid, error);
}

/* Covers the threads that aren't in `covered`, with the tracepoints from `first` on. */
static int cover_threads(struct uprobes *uprobes, size_t first, uint32_t pid, struct table *covered,
			 struct unspool_error *error)
{
	AUTO_FREE id_list tids = {0};

	TRY(proc_new_threads(pid, covered, &tids, error));
	vector_for_each (tid, &tids)
		for (size_t i = first; i < uprobes->tracepoints.count; i++)
			TRY(add_event(uprobes, &uprobes->tracepoints.items[i], (int)*tid, error));
	return 0;
}

/* A pid of 0 stands for all that are followed. */
static int cover(struct uprobes *uprobes, size_t first, uint32_t pid, struct unspool_error *error)
{
	CLEANUP(table_free) struct table covered = {0};
	AUTO_FREE id_list pids = {0};

	for (size_t round = 0, before = SIZE_MAX;
	     round < THREAD_SEARCH_LIMIT && covered.count != before; round++) {
		before = covered.count;
		TRY(pid ? cover_threads(uprobes, first, pid, &covered, error)
			: proc_processes(&pids, error));
		vector_for_each (each, &pids)
			if (*each < WIRE_PID_LIMIT && uprobes->following[*each])
				TRY(cover_threads(uprobes, first, *each, &covered, error));
	}
	return 0;
}

int uprobes_cover(struct uprobes *uprobes, uint32_t pid, struct unspool_error *error)
{
	return uprobes->is_everywhere || !pid ? 0 : cover(uprobes, 0, pid, error);
}

int uprobes_cover_everything(struct uprobes *uprobes, struct unspool_error *error)
{
	uprobes->is_everywhere = true;
	vector_for_each (tracepoint, &uprobes->tracepoints)
		if (!tracepoint->events.count)
			TRY(add_event(uprobes, tracepoint, -1, error));
	return 0;
}

int uprobes_add_set(struct uprobes *uprobes, struct probe_set *set, struct unspool_error *error)
{
	TRY(add_tracepoint(uprobes, set, error));
	return uprobes->is_everywhere ? uprobes_cover_everything(uprobes, error)
				      : cover(uprobes, uprobes->tracepoints.count - 1, 0, error);
}

static void close_first_events(struct tracepoint *tracepoint, size_t count)
{
	descriptor_list *events = &tracepoint->events;

	for (size_t i = 0; i < events->count; i++)
		if (i < count)
			close(events->items[i]);
		else
			events->items[i - count] = events->items[i];
	events->count -= count;
}

static void remove_tracepoint(struct tracepoint *tracepoint)
{
	close_first_events(tracepoint, tracepoint->events.count);
	free(tracepoint->events.items);
	bpf_link__destroy(tracepoint->link);
}

void uprobes_remove_borrowed(struct uprobes *uprobes)
{
	size_t kept = 0;

	uprobes->program->data->follows_tail_calls = false;
	vector_for_each (tracepoint, &uprobes->tracepoints)
		if (tracepoint->set->kind == SET_BORROWED)
			remove_tracepoint(tracepoint);
		else
			uprobes->tracepoints.items[kept++] = *tracepoint;
	uprobes->tracepoints.count = kept;
}

/* Nothing tells when an event has no heirs left. So those that live get new ones, now and then. */
int uprobes_renew(struct uprobes *uprobes, struct unspool_error *error)
{
	AUTO_FREE VECTOR(size_t) old = {0};

	if (uprobes->tracepoints.items->events.count <
	    2 * uprobes->events_at_renewal + SPARE_EVENTS)
		return 0;
	vector_for_each (tracepoint, &uprobes->tracepoints)
		TRY_ALLOC(vector_push(&old, tracepoint->events.count), error);
	uprobes->events_at_renewal = uprobes->tracepoints.items->events.count;
	TRY(cover(uprobes, 0, 0, error));
	for (size_t i = 0; i < old.count; i++)
		close_first_events(&uprobes->tracepoints.items[i], old.items[i]);
	uprobes->events_at_renewal = uprobes->tracepoints.items->events.count;
	return 0;
}

void uprobes_close(struct uprobes *uprobes)
{
	vector_for_each (tracepoint, &uprobes->tracepoints)
		remove_tracepoint(tracepoint);
	free(uprobes->tracepoints.items);
	probe_events_remove(&uprobes->definitions);
	plan_free(&uprobes->plan);
}
