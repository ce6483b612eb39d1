#include "capture/sources/perf/probe_events.h"

#include "capture/system/host.h"
#include "capture/system/tracefs.h"
#include "formats/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

/* A file is named by its descriptor, because a definition has no way to quote a path. */
static bool write_definition(int tracefs, const struct probe_event *event,
			     const struct trigger *trigger)
{
	AUTO_CLOSE int list = openat(tracefs, event->list, O_WRONLY | O_APPEND | O_CLOEXEC);

	if (list < 0)
		return false;
	if (trigger->kind == TRIGGER_KPROBE) {
		errno = EINVAL;
		return !strpbrk(trigger->place, " \t\n\r\v\f#") &&
		       dprintf(list, "p:%s %s\n", event->name, trigger->place) > 0;
	}

	AUTO_CLOSE int file = open(trigger->place, O_PATH | O_CLOEXEC);

	return file >= 0 &&
	       dprintf(list, "p:%s /proc/self/fd/%d:%#" PRIx64 "(%#" PRIx64 ")\n", event->name,
		       file, event->site->offset, event->site->semaphore) > 0;
}

static int read_id(int tracefs, struct probe_event *event, struct unspool_error *error)
{
	char path[80], text[24] = "";

	snprintf(path, sizeof(path), "events/%s/id", event->name);

	AUTO_CLOSE int fd = openat(tracefs, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return fail_errno(error, "cannot read %s in tracefs", path);
	event->id = strtoull(text, NULL, 10);
	return 0;
}

int probe_events_define(struct probe_events *events, const struct trigger *trigger,
			const struct probe_site *site, struct unspool_error *error)
{
	struct probe_event event = {.site = site,
				    .list = trigger->kind == TRIGGER_KPROBE ? "kprobe_events"
									    : "uprobe_events"};
	bool first = !events->defined.capacity;

	if (!vector_reserve(&events->defined, events->defined.count + 1))
		return fail_memory(error);
	if (first)
		events->tracefs = tracefs_open();
	/* The time tells recorders apart, whatever their PID namespaces. */
	snprintf(event.name, sizeof(event.name), "unspool/probe_%" PRIu64 "_%zu", host_now(),
		 events->defined.count);
	if (events->tracefs < 0 || !write_definition(events->tracefs, &event, trigger))
		return fail_errno(error, "%s: %s", trigger->name,
				  errno == EACCES || errno == EPERM
					  ? "run as root (sudo) to set a probe"
					  : "cannot set the probe through tracefs");
	events->defined.items[events->defined.count] = event;
	return read_id(events->tracefs, &events->defined.items[events->defined.count++], error);
}

uint64_t probe_events_id(const struct probe_events *events, const struct probe_site *site)
{
	vector_for_each (event, &events->defined)
		if (event->site == site)
			return event->id;
	return 0;
}

void probe_events_remove(struct probe_events *events)
{
	vector_for_each (event, &events->defined) {
		AUTO_CLOSE int list =
			openat(events->tracefs, event->list, O_WRONLY | O_APPEND | O_CLOEXEC);

		dprintf(list, "-:%s\n", event->name);
	}
	if (events->defined.capacity)
		close_pointed(&events->tracefs);
	free(events->defined.items);
}
