#include "capture/sources/bpf/uprobe_keeper.h"

#include "capture/probes/returns.h"
#include "capture/system/host.h"

#include <errno.h>
#include <sampler.skel.h>

#define LOOK_INTERVAL_NS (100 * NS_PER_MS)
/* A hit can take 20 us in a virtual machine, where this is a tenth of a CPU. */
#define IDLE_HITS_PER_SECOND 5000
#define REQUEST_LIMIT 4096

/* The thread's own. */
struct chores {
	request_list processes, return_sites;
	uint64_t started_ns, looked_ns, idle_hits;
	size_t late_probes;
	unsigned late_sets;
};

/* Each set takes a tenth of a second to remove, so they grow as the logarithm of the time. */
static bool may_add_set(const struct chores *chores)
{
	return host_now() - chores->started_ns >= NS_PER_MS << chores->late_sets;
}

/* Takes the requests of the first one's layer. */
static int add_return_sites(struct uprobes *uprobes, struct chores *chores,
			    struct unspool_error *error)
{
	struct probe_plan *plan = &uprobes->plan;
	request_list *requests = &chores->return_sites;
	struct probe_set *set = plan_add_set(plan, SET_RETURN_SITES, requests->items->layer);
	int status = 0;
	size_t kept = 0;

	if (!set)
		return fail_memory(error);
	vector_for_each (request, requests) {
		if (request->layer != set->layer)
			requests->items[kept++] = *request;
		else if (!status && chores->late_probes + set->probes.count < LATE_PROBE_LIMIT)
			status = plan_add_return_site(plan, set, request->pid, request->address,
						      error);
	}
	requests->count = kept;
	if (!set->probes.count) {
		free(plan->sets.items[--plan->sets.count]);
		return status;
	}
	chores->late_sets++;
	chores->late_probes += set->probes.count;
	return uprobes_add_set(uprobes, set, error);
}

static void weigh_borrowed(struct uprobes *uprobes, struct chores *chores)
{
	const uint64_t elapsed_ns = host_now() - chores->looked_ns, before = chores->idle_hits;

	if (elapsed_ns < LOOK_INTERVAL_NS)
		return;
	chores->looked_ns += elapsed_ns;
	chores->idle_hits = __atomic_load_n(&uprobes->program->bss->idle_hits, __ATOMIC_RELAXED);
	if (chores->idle_hits - before > elapsed_ns / (NS_PER_SECOND / IDLE_HITS_PER_SECOND))
		uprobes_remove_borrowed(uprobes);
}

/* Whatever else goes wrong, as with a process that has gone, costs only its own probes. */
static int unless_passing(int status, const struct unspool_error *error)
{
	return status < 0 && error_is_fatal(error) ? status : 0;
}

static int do_chores(struct uprobes *uprobes, struct chores *chores, struct unspool_error *error)
{
	vector_for_each (request, &chores->processes) {
		TRY(unless_passing(uprobes_cover(uprobes, request->pid, error), error));
		if (request->pid < WIRE_PID_LIMIT)
			uprobes->following[request->pid] = WIRE_FOLLOWED;
	}
	chores->processes.count = 0;
	if (chores->return_sites.count && may_add_set(chores))
		TRY(unless_passing(add_return_sites(uprobes, chores, error), error));
	weigh_borrowed(uprobes, chores);
	return unless_passing(uprobes_renew(uprobes, error), error);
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
static bool await_chores(struct uprobe_keeper *keeper, struct chores *chores)
{
	struct timespec deadline;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_nsec += (long)LOOK_INTERVAL_NS;
	deadline.tv_sec += deadline.tv_nsec / (long)NS_PER_SECOND;
	deadline.tv_nsec %= (long)NS_PER_SECOND;
	pthread_mutex_lock(&keeper->lock);
	if (!keeper->is_stopping && !keeper->processes.count &&
	    !(keeper->return_sites.count && may_add_set(chores)))
		pthread_cond_clockwait(&keeper->has_news, &keeper->lock, CLOCK_MONOTONIC,
				       &deadline);
	take_over(&chores->processes, &keeper->processes);
	if (may_add_set(chores))
		take_over(&chores->return_sites, &keeper->return_sites);

	const bool goes_on = !keeper->is_stopping;

	pthread_mutex_unlock(&keeper->lock);
	return goes_on;
}

static void *keep(void *context)
{
	struct uprobe_keeper *keeper = context;
	struct chores chores = {.started_ns = host_now(), .looked_ns = host_now()};
	struct unspool_error error;
	int status = 0;

	while (!status && await_chores(keeper, &chores)) {
		pthread_mutex_lock(&keeper->uprobes_lock);
		status = do_chores(keeper->uprobes, &chores, &error);
		pthread_mutex_unlock(&keeper->uprobes_lock);
	}
	pthread_mutex_lock(&keeper->lock);
	if (status)
		keeper->failure = error;
	pthread_mutex_unlock(&keeper->lock);
	free(chores.processes.items);
	free(chores.return_sites.items);
	return NULL;
}

int keeper_start(struct uprobe_keeper *keeper, struct uprobes *uprobes, struct unspool_error *error)
{
	if (!uprobes->tracepoints.count)
		return 0;
	*keeper = (struct uprobe_keeper){.uprobes = uprobes,
					 .uprobes_lock = PTHREAD_MUTEX_INITIALIZER,
					 .lock = PTHREAD_MUTEX_INITIALIZER,
					 .has_news = PTHREAD_COND_INITIALIZER};
	errno = pthread_create(&keeper->thread, NULL, keep, keeper);
	if (!errno)
		return 0;
	keeper->uprobes = NULL;
	return fail_errno(error, "cannot start a thread");
}

int keeper_cover(struct uprobe_keeper *keeper, uint32_t pid, struct unspool_error *error)
{
	if (!keeper->uprobes)
		return 0;
	pthread_mutex_lock(&keeper->uprobes_lock);

	int status = pid ? uprobes_cover(keeper->uprobes, pid, error)
			 : uprobes_cover_everything(keeper->uprobes, error);

	pthread_mutex_unlock(&keeper->uprobes_lock);
	return status;
}

/* A return site that finds no room is asked for again. */
int keeper_request(struct uprobe_keeper *keeper, const struct wire_probe_request *request,
		   struct unspool_error *error)
{
	if (!keeper->uprobes)
		return 0;
	pthread_mutex_lock(&keeper->lock);

	const bool is_site = request->kind == WIRE_UNPROBED_RETURN;
	request_list *list = is_site ? &keeper->return_sites : &keeper->processes;
	int status = keeper->failure.status;

	if (status)
		*error = keeper->failure;
	else if (!(is_site && list->count >= REQUEST_LIMIT) && !vector_push(list, *request))
		status = fail_memory(error);
	pthread_cond_signal(&keeper->has_news);
	pthread_mutex_unlock(&keeper->lock);
	return status;
}

void keeper_stop(struct uprobe_keeper *keeper)
{
	if (!keeper->uprobes)
		return;
	pthread_mutex_lock(&keeper->lock);
	keeper->is_stopping = true;
	pthread_cond_signal(&keeper->has_news);
	pthread_mutex_unlock(&keeper->lock);
	pthread_join(keeper->thread, NULL);
	free(keeper->processes.items);
	free(keeper->return_sites.items);
	*keeper = (struct uprobe_keeper){0};
}
