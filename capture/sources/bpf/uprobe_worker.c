#include "capture/sources/bpf/uprobes.h"

#include "capture/system/host.h"
#include "formats/base/pool.h"

#include <errno.h>
#include <sampler.skel.h>

#define LOOK_INTERVAL_NS (100 * NS_PER_MS)
/* A hit can take 20 us in a virtual machine, where this is a tenth of a CPU. */
#define IDLE_HITS_PER_SECOND 5000
#define REQUEST_LIMIT 4096

/* The thread's own. */
struct jobs {
	request_list processes, return_sites;
	uint64_t started_ns, looked_ns, idle_hits;
	size_t late_probes;
	unsigned late_sets;
};

/* Each set takes a tenth of a second to remove, so they grow as the logarithm of the time. */
static bool may_add_set(const struct jobs *jobs)
{
	return host_now() - jobs->started_ns >= NS_PER_MS << jobs->late_sets;
}

/* Takes the requests of the first one's layer. */
static int add_return_sites(struct uprobes *uprobes, struct jobs *jobs, struct unspool_error *error)
{
	struct probe_plan *plan = &uprobes->plan;
	request_list *requests = &jobs->return_sites;
	struct probe_set *set = plan_add_set(plan, SET_RETURN_SITES, requests->items->layer);
	int status = 0;
	size_t kept = 0;

	TRY_ALLOC(set, error);
	vector_for_each (request, requests) {
		if (request->layer != set->layer)
			requests->items[kept++] = *request;
		else if (!status && jobs->late_probes + set->probes.count < LATE_PROBE_LIMIT)
			status = plan_add_return_site(plan, set, request->pid, request->address,
						      error);
	}
	requests->count = kept;
	if (!set->probes.count) {
		free(plan->sets.items[--plan->sets.count]);
		return status;
	}
	jobs->late_sets++;
	jobs->late_probes += set->probes.count;
	return uprobes_add_set(uprobes, set, error);
}

static void weigh_borrowed(struct uprobes *uprobes, struct jobs *jobs)
{
	const uint64_t elapsed_ns = host_now() - jobs->looked_ns, before = jobs->idle_hits;

	if (elapsed_ns < LOOK_INTERVAL_NS)
		return;
	jobs->looked_ns += elapsed_ns;
	jobs->idle_hits = __atomic_load_n(&uprobes->program->bss->idle_hits, __ATOMIC_RELAXED);
	if (jobs->idle_hits - before > elapsed_ns / (NS_PER_SECOND / IDLE_HITS_PER_SECOND))
		uprobes_remove_borrowed(uprobes);
}

/* A failure that isn't fatal, as with a process that has gone, costs only its own probes. */
static int do_jobs(struct uprobes *uprobes, struct jobs *jobs, struct unspool_error *error)
{
	vector_for_each (request, &jobs->processes) {
		TRY(only_fatal(uprobes_cover(uprobes, request->pid, error), error));
		if (request->pid < WIRE_PID_LIMIT)
			uprobes->following[request->pid] = WIRE_FOLLOWED;
	}
	jobs->processes.count = 0;
	if (jobs->return_sites.count && may_add_set(jobs))
		TRY(only_fatal(add_return_sites(uprobes, jobs, error), error));
	weigh_borrowed(uprobes, jobs);
	return only_fatal(uprobes_renew(uprobes, error), error);
}

static void take_over(request_list *to, request_list *from)
{
	if (to->count)
		return;

	const request_list empty = *to;

	*to = *from;
	*from = empty;
}

/* Returns false when it is time to stop. */
static bool await_jobs(struct uprobe_worker *worker, struct jobs *jobs)
{
	const uint64_t due_ns = host_read_clock(CLOCK_MONOTONIC) + LOOK_INTERVAL_NS;
	const struct timespec deadline = {(time_t)(due_ns / NS_PER_SECOND),
					  (long)(due_ns % NS_PER_SECOND)};

	LOCK(&worker->lock);
	if (!worker->is_stopping && !worker->processes.count &&
	    !(worker->return_sites.count && may_add_set(jobs)))
		pthread_cond_clockwait(&worker->has_news, &worker->lock, CLOCK_MONOTONIC,
				       &deadline);
	take_over(&jobs->processes, &worker->processes);
	if (may_add_set(jobs))
		take_over(&jobs->return_sites, &worker->return_sites);
	return !worker->is_stopping;
}

static void *run_worker(void *context)
{
	struct uprobe_worker *worker = context;
	struct jobs jobs = {.started_ns = host_now(), .looked_ns = host_now()};
	struct unspool_error error;
	int status = 0;

	while (!status && await_jobs(worker, &jobs)) {
		LOCK(&worker->uprobes_lock);
		status = do_jobs(worker->uprobes, &jobs, &error);
	}
	LOCK(&worker->lock);
	if (status)
		worker->failure = error;
	free(jobs.processes.items);
	free(jobs.return_sites.items);
	return NULL;
}

int uprobe_worker_start(struct uprobe_worker *worker, struct uprobes *uprobes,
			struct unspool_error *error)
{
	if (!uprobes->tracepoints.count)
		return 0;
	*worker = (struct uprobe_worker){.uprobes = uprobes,
					 .uprobes_lock = PTHREAD_MUTEX_INITIALIZER,
					 .lock = PTHREAD_MUTEX_INITIALIZER,
					 .has_news = PTHREAD_COND_INITIALIZER};
	errno = pthread_create(&worker->thread, NULL, run_worker, worker);
	if (!errno)
		return 0;
	worker->uprobes = NULL;
	return fail_errno(error, "cannot start a thread");
}

int uprobe_worker_cover(struct uprobe_worker *worker, uint32_t pid, struct unspool_error *error)
{
	if (!worker->uprobes)
		return 0;
	LOCK(&worker->uprobes_lock);
	return pid ? uprobes_cover(worker->uprobes, pid, error)
		   : uprobes_cover_everything(worker->uprobes, error);
}

/* A return site that finds no room is asked for again. */
int uprobe_worker_request(struct uprobe_worker *worker, const struct wire_probe_request *request,
			  struct unspool_error *error)
{
	if (!worker->uprobes)
		return 0;
	LOCK(&worker->lock);

	const bool is_site = request->kind == WIRE_UNPROBED_RETURN;
	request_list *list = is_site ? &worker->return_sites : &worker->processes;

	if (worker->failure.status) {
		*error = worker->failure;
		return error->status;
	}
	if (!is_site || list->count < REQUEST_LIMIT)
		TRY_ALLOC(vector_push(list, *request), error);
	pthread_cond_signal(&worker->has_news);
	return 0;
}

void uprobe_worker_stop(struct uprobe_worker *worker)
{
	if (!worker->uprobes)
		return;
	pthread_mutex_lock(&worker->lock);
	worker->is_stopping = true;
	pthread_cond_signal(&worker->has_news);
	pthread_mutex_unlock(&worker->lock);
	pthread_join(worker->thread, NULL);
	free(worker->processes.items);
	free(worker->return_sites.items);
	*worker = (struct uprobe_worker){0};
}
