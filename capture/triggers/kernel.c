/* Events in the kernel: signals, system calls, functions and tracepoints. */
#include "capture/triggers/arguments.h"
#include "capture/triggers/probes.h"
#include "formats/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>
#include <sys/mount.h>
#include <sys/syscall.h>

static const struct {
	const char *name;
	unsigned number;
} syscalls[] = {
#include <syscall_names.h>
};

static const int core_signals[] = {SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,
				   SIGFPE,  SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS};

static bool is_number_below(const char *text, uint64_t limit, uint64_t *number)
{
	char *end;

	*number = strtoull(text, &end, 10);
	return end != text && !*end && *number < limit;
}

static uint64_t signal_number(const char *name)
{
	uint64_t number;

	if (is_number_below(name, WIRE_SIGNAL_LIMIT, &number))
		return number;
	if (!strncasecmp(name, "SIG", 3))
		name += 3;
	for (int signal = 1; signal < WIRE_SIGNAL_LIMIT; signal++)
		if (sigabbrev_np(signal) && !strcasecmp(name, sigabbrev_np(signal)))
			return (uint64_t)signal;
	return strcasecmp(name, "IO") ? 0 : SIGIO;
}

int probe_signal(struct trigger *trigger, char *text, const struct options *options,
		 struct unspool_error *error)
{
	uint64_t number = signal_number(text);

	(void)options;
	if (number)
		trigger->signals = BIT(number - 1);
	else if (*text)
		return fail_usage(error, "no such signal; give a name such as SEGV, or a number");
	else
		for (size_t i = 0; i < ARRAY_SIZE(core_signals); i++)
			trigger->signals |= BIT(core_signals[i] - 1);
	return 0;
}

static bool find_syscall(const char *name, uint64_t *number)
{
	for (size_t i = 0; i < ARRAY_SIZE(syscalls); i++)
		if (!strcasecmp(name, syscalls[i].name)) {
			*number = syscalls[i].number;
			return *number < WIRE_SYSCALL_LIMIT;
		}
	return is_number_below(name, WIRE_SYSCALL_LIMIT, number);
}

int probe_syscall(struct trigger *trigger, char *text, const struct options *options,
		  struct unspool_error *error)
{
	(void)options;
	if (!find_syscall(text, &trigger->number))
		return fail_usage(error, "no such system call on this architecture; give a name "
					 "from syscalls(2), such as openat, or a number");
	if (!vector_push(&trigger->sites, (struct probe_site){.wire = arguments_of_syscall()}))
		return fail_memory(error);
	return 0;
}

int probe_kernel_function(struct trigger *trigger, char *text, const struct options *options,
			  struct unspool_error *error)
{
	struct probe_site site = {.wire = arguments_of_function()};

	(void)options;
	if (access("/sys/bus/event_source/devices/kprobe", F_OK) < 0)
		return fail(error, "this kernel has no kprobes (CONFIG_KPROBE_EVENTS); "
				   "a tracepoint or a system call may serve");
	site.wire.in_kernel = true;
	trigger->place = strdup(text);
	return trigger->place && vector_push(&trigger->sites, site) ? 0 : fail_memory(error);
}

/* Where tracefs isn't mounted, it gets a mount that no process can see and that ends with ours. */
static int open_tracepoints(struct unspool_error *error)
{
	int events = open("/sys/kernel/tracing/events", O_PATH | O_CLOEXEC);

	if (events >= 0)
		return events;

	AUTO_CLOSE int context = fsopen("tracefs", FSOPEN_CLOEXEC);
	AUTO_CLOSE int root =
		context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0
			? -1
			: fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);

	events = root < 0 ? -1 : openat(root, "events", O_PATH | O_CLOEXEC);
	if (events < 0)
		return fail_errno(error, "run as root, or make tracefs readable (mount -t tracefs "
					 "tracefs /sys/kernel/tracing); it cannot be opened");
	return events;
}

int probe_tracepoint(struct trigger *trigger, char *text, const struct options *options,
		     struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer id = {0};
	AUTO_CLOSE int events = open_tracepoints(error);
	const char *name = split_last_field(text);
	char path[PATH_MAX];

	(void)options;
	TRY(events);
	snprintf(path, sizeof(path), "./%s/%s/id", text, name);

	AUTO_CLOSE int fd = openat(events, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 && errno == EACCES)
		return fail(error, "not permitted to read tracefs: run as root (sudo)");
	if (fd < 0)
		return fail(error, "no such tracepoint; tracefs lists them in available_events");
	TRY(file_read_all(fd, path, KIB, &id, error));
	if (!buffer_text(&id))
		return fail_memory(error);
	trigger->number = strtoull(buffer_text(&id), NULL, 10);
	return 0;
}
