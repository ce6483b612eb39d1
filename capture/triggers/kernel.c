/* Events in the kernel: signals, system calls and functions. */
#include "capture/triggers/arguments.h"
#include "capture/triggers/probes.h"
#include "formats/recording/signals.h"

#include <strings.h>
#include <sys/syscall.h>

static const struct {
	const char *name;
	unsigned number;
} syscalls[] = {
#include <syscall_names.h>
};

static bool is_number_below(const char *text, uint64_t limit, uint64_t *number)
{
	char *end;

	*number = strtoull(text, &end, 10);
	return end != text && !*end && *number < limit;
}

int probe_signal(struct trigger *trigger, char *text, const struct options *options,
		 struct unspool_error *error)
{
	int number = signal_from_name(text);

	(void)options;
	if (number)
		trigger->signals = BIT(number - 1);
	else if (*text)
		return fail_usage(error, "no such signal; give a name such as SEGV, or a number");
	else
		trigger->signals = CORE_SIGNALS;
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

const char *syscall_name_at(size_t index)
{
	return index < ARRAY_SIZE(syscalls) ? syscalls[index].name : NULL;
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
