/* Finds a kernel tracepoint, and where its fields are. */
#include "capture/system/tracefs.h"
#include "capture/triggers/parsers.h"
#include "formats/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#define FORMAT_LIMIT MIB

static int open_tracepoints(struct unspool_error *error)
{
	AUTO_CLOSE int root = tracefs_open();
	int events = root < 0 ? -1 : openat(root, "events", O_PATH | O_CLOEXEC);

	if (events < 0)
		return fail_errno(error, "run as root, or make tracefs readable (mount -t tracefs "
					 "tracefs /sys/kernel/tracing); it cannot be opened");
	return events;
}

static uint64_t number_after(const char *line, const char *label)
{
	const char *at = strstr(line, label);

	return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

/* An array stands for its address, so that --string can copy it. */
static struct wire_argument argument_of(const char *line)
{
	struct wire_argument argument = {.offset = (int64_t)number_after(line, "offset:"),
					 .base = WIRE_CONTEXT,
					 .index = WIRE_NO_REGISTER,
					 .size = sizeof(uint64_t),
					 .is_located = strstr(line, "__data_loc ") != NULL};
	uint64_t size = argument.is_located ? sizeof(uint16_t) : number_after(line, "size:");

	if ((argument.is_located || !strchr(line, '[')) && size - 1 < sizeof(uint64_t)) {
		argument.in_memory = true;
		argument.size = (uint8_t)size;
		argument.is_signed = !argument.is_located && number_after(line, "signed:");
	}
	return argument;
}

static struct wire_site read_fields(char *format)
{
	struct wire_site site = {.in_kernel = true};

	for (char *line;
	     site.argument_count < WIRE_ARGUMENT_LIMIT && (line = strsep(&format, "\n"));)
		if (starts_with(line, "\tfield:") && !strstr(line, " common_") &&
		    !strstr(line, " __syscall_nr;"))
			site.arguments[site.argument_count++] = argument_of(line);
	return site;
}

int probe_tracepoint(struct trigger *trigger, char *text, const struct options *options,
		     struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer format = {0};
	AUTO_CLOSE int events = open_tracepoints(error);
	const char *name = split_last_field(text);
	char path[PATH_MAX];

	(void)options;
	TRY(events);
	snprintf(path, sizeof(path), "./%s/%s/format", text, name);

	AUTO_CLOSE int fd = openat(events, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 && errno == EACCES)
		return fail(error, "not permitted to read tracefs: run as root (sudo)");
	if (fd < 0)
		return fail(error, "no such tracepoint; tracefs lists them in available_events");
	TRY(file_read_all(fd, path, FORMAT_LIMIT, &format, error));
	if (!buffer_text(&format))
		return fail_memory(error);
	trigger->number = number_after(buffer_text(&format), "\nID: ");

	struct probe_site site = {.wire = read_fields(buffer_text(&format))};

	return vector_push(&trigger->sites, site) ? 0 : fail_memory(error);
}
