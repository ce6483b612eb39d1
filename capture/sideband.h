/* The kernel's records of maps, forks, execs, exits and names, from all CPUs, in time order. */
#ifndef CAPTURE_SIDEBAND_H
#define CAPTURE_SIDEBAND_H

#include "capture/modules.h"
#include "capture/perf.h"
#include "formats/event.h"

struct queued_event {
	struct event event;
	uint64_t order; /* of arrival, which settles ties */
	char *text;	/* the event's path or name */
};

/* Set the first three members, and zero the rest. */
struct sideband {
	struct perf *perf;
	struct modules *modules;
	uint64_t period_ns; /* between samples, to tell how many a throttled event missed */
	uint64_t read_ns;   /* all that happened before this has been read */
	VECTOR(struct queued_event) queue;
	size_t taken;
	uint64_t arrivals;
	struct table throttled; /* CPU -> since when */
};

/* The event that makes the kernel write these records. */
extern const struct perf_event_attr sideband_attr;

/* Empties the rings into the queue. Files are identified now, while they are likely to be there. */
int sideband_read(struct sideband *sideband, struct unspool_error *error);

/* The next event if it is no later than until_ns, or NULL. It lasts until the next read. */
const struct event *sideband_next(struct sideband *sideband, uint64_t until_ns);

/* Whether an exec by the process has been read but not yet taken. */
bool sideband_holds_exec(const struct sideband *sideband, uint32_t pid);

void sideband_free(struct sideband *sideband);

#endif
