/*
 * A thread that sees to the uprobes while recording, as a change can take the kernel a tenth of a
 * second. It adds those that the BPF program asks for, and removes those that cost too much.
 */
#ifndef CAPTURE_SOURCES_BPF_UPROBE_WORKER_H
#define CAPTURE_SOURCES_BPF_UPROBE_WORKER_H

#include "capture/sources/bpf/uprobes.h"

#include <pthread.h>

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
