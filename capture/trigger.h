/* What makes the kernel take a sample, and what such a sample stands for. */
#ifndef CAPTURE_TRIGGER_H
#define CAPTURE_TRIGGER_H

#include "formats/base/error.h"

#include <linux/perf_event.h>

struct trigger {
	const char *name;
	enum unspool_unit unit;
	uint64_t weight;
	struct perf_event_attr attr;
};

/* Fails if the kernel would throttle that frequency. */
int trigger_cpu(struct trigger *trigger, uint64_t frequency, struct unspool_error *error);

#endif
