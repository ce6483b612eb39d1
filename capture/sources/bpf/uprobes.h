/*
 * Sets the planned uprobes, in the targets alone. Each of their threads gets a perf event that
 * counts nothing, and that its children inherit: the kernel probes a process for as long as it has
 * one.
 */
#ifndef CAPTURE_SOURCES_BPF_UPROBES_H
#define CAPTURE_SOURCES_BPF_UPROBES_H

#include "capture/probes/plan.h"
#include "capture/system/tracefs.h"

#include <pthread.h>

#define LATE_PROBE_LIMIT 4096 /* for which there is room, beyond those that are planned */

typedef VECTOR(int) descriptor_list;

/* A set that the kernel knows. */
struct tracepoint {
	const struct probe_set *set;
	uint64_t id;
	struct bpf_link *link;	/* to the program, from an event that no process has */
	descriptor_list events; /* on the targets */
};

typedef VECTOR(struct tracepoint) tracepoint_list;

/* Set the first member and the plan's options, and zero the rest. */
struct uprobes {
	struct sampler *program;
	struct probe_plan plan;
	uint8_t *following; /* enum wire_following by pid, once attached; NULL with only counters */
	struct probe_events definitions;
	tracepoint_list tracepoints;
	bool is_everywhere;
	size_t refused; /* sites of patterns, whose instructions the kernel can't probe */
	const struct trigger *at_fault; /* if the set at hand can't be defined; or NULL */
	size_t events_at_renewal;
};

/* Call this before the programs are loaded, and the next one after. */
int uprobes_prepare(struct uprobes *uprobes, const trigger_list *triggers,
		    struct unspool_error *error);
int uprobes_define(struct uprobes *uprobes, struct unspool_error *error);

/* Sets them in a process and its future children. One gone is no error. */
int uprobes_cover(struct uprobes *uprobes, uint32_t pid, struct unspool_error *error);
int uprobes_cover_everything(struct uprobes *uprobes, struct unspool_error *error);

/* Sets one more of the plan's sets, in all that are covered. */
int uprobes_add_set(struct uprobes *uprobes, struct probe_set *set, struct unspool_error *error);

/* From then on only return sites see a tail call end. */
void uprobes_remove_borrowed(struct uprobes *uprobes);

/* Lets go of the events of processes that have gone, once those are many. */
int uprobes_renew(struct uprobes *uprobes, struct unspool_error *error);

void uprobes_close(struct uprobes *uprobes);

/*
 * A thread that sees to the uprobes while recording, as a change can take the kernel a tenth of a
 * second. It adds those that the BPF program asks for, and removes those that cost too much.
 */

typedef VECTOR(struct wire_probe_request) request_list;

/* All zeroes is one that hasn't started, which takes no requests. */
struct uprobe_worker {
	struct uprobes *uprobes;
	pthread_t thread;
	pthread_mutex_t uprobes_lock;
	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t has_news;
	request_list processes, return_sites;
	bool is_stopping;
	struct unspool_error failure;
};

/* From now on the uprobes are reached only through the worker. */
int uprobe_worker_start(struct uprobe_worker *worker, struct uprobes *uprobes,
			struct unspool_error *error);

/* As uprobes_cover. */
int uprobe_worker_cover(struct uprobe_worker *worker, uint32_t pid, struct unspool_error *error);

/* Returns at once. It fails if the thread has, for lack of memory or descriptors. */
int uprobe_worker_request(struct uprobe_worker *worker, const struct wire_probe_request *request,
			  struct unspool_error *error);

void uprobe_worker_stop(struct uprobe_worker *worker);

#endif
