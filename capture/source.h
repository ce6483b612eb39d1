/* Where samples come from: whatever copies registers and stacks when a perf event fires. */
#ifndef CAPTURE_SOURCE_H
#define CAPTURE_SOURCE_H

#include "capture/options.h"
#include "formats/event.h"

struct capture {
	struct unspool_sample sample; /* without event, weight and unit, which are the trigger's */
	uint64_t cookie;	      /* the ID of the perf event that was attached */
	uint32_t cpu;
};

/* The capture is valid only during the call. */
typedef int capture_handler(void *context, struct capture *capture, struct unspool_error *error);

struct source {
	const char *recorder; /* for the file's header */
	int fd;		      /* signals an edge to epoll when it is time to drain */

	/* Makes a perf event, and those that inherit from it, produce samples. */
	int (*attach)(struct source *source, int event_fd, struct unspool_error *error);
	/*
	 * Hands over samples until there are none or one is later than until_ns, and returns
	 * whether more may be waiting. They may be slightly out of time order, but none comes after
	 * a sample that is later than anything that its own thread went on to do.
	 */
	int (*drain)(struct source *source, uint64_t until_ns, capture_handler *handler,
		     void *context, struct unspool_error *error);
	/* How many samples have been dropped since the last call. */
	uint64_t (*take_lost)(struct source *source);
	/* The symbol's strings last until the next call. */
	bool (*find_kernel_symbol)(struct source *source, uint64_t address,
				   struct kernel_symbol *symbol);
	void (*free)(struct source *source);
};

int bpf_source_new(const struct options *options, struct source **source,
		   struct unspool_error *error);

#endif
