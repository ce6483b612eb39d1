/* The timer, and perf's hardware and software events. */
#include "capture/system/perf.h"
#include "capture/system/proc.h"
#include "capture/triggers/trigger.h"

#include <errno.h>
#include <stdio.h>
#include <strings.h>

#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name

static const struct counter {
	const char *name;
	uint32_t type;
	uint64_t config;
} counters[] = {
	{"cpu", SOFTWARE(CPU_CLOCK)},
	{"cpu-clock", SOFTWARE(CPU_CLOCK)},
	{"task-clock", SOFTWARE(TASK_CLOCK)},
	{"page-faults", SOFTWARE(PAGE_FAULTS)},
	{"faults", SOFTWARE(PAGE_FAULTS)},
	{"minor-faults", SOFTWARE(PAGE_FAULTS_MIN)},
	{"major-faults", SOFTWARE(PAGE_FAULTS_MAJ)},
	{"context-switches", SOFTWARE(CONTEXT_SWITCHES)},
	{"cs", SOFTWARE(CONTEXT_SWITCHES)},
	{"cpu-migrations", SOFTWARE(CPU_MIGRATIONS)},
	{"migrations", SOFTWARE(CPU_MIGRATIONS)},
	{"alignment-faults", SOFTWARE(ALIGNMENT_FAULTS)},
	{"emulation-faults", SOFTWARE(EMULATION_FAULTS)},
	{"cgroup-switches", SOFTWARE(CGROUP_SWITCHES)},
	{"cycles", HARDWARE(CPU_CYCLES)},
	{"cpu-cycles", HARDWARE(CPU_CYCLES)},
	{"instructions", HARDWARE(INSTRUCTIONS)},
	{"cache-references", HARDWARE(CACHE_REFERENCES)},
	{"cache-misses", HARDWARE(CACHE_MISSES)},
	{"branches", HARDWARE(BRANCH_INSTRUCTIONS)},
	{"branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
	{"branch-misses", HARDWARE(BRANCH_MISSES)},
	{"bus-cycles", HARDWARE(BUS_CYCLES)},
	{"stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
	{"idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
	{"stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
	{"idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
	{"ref-cycles", HARDWARE(REF_CPU_CYCLES)},
};

/* Both are in the order of the kernel's numbers; an access is an operation and its result. */
static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
				     "iTLB",	  "branch",    "node"};
static const char *const accesses[] = {"loads",	       "load-misses", "stores",
				       "store-misses", "prefetches",  "prefetch-misses"};

static bool find_cache_event(const char *name, struct perf_event_attr *attr)
{
	char known[32];

	for (size_t cache = 0; cache < ARRAY_SIZE(caches); cache++)
		for (size_t access = 0; access < ARRAY_SIZE(accesses); access++) {
			snprintf(known, sizeof(known), "%s-%s", caches[cache], accesses[access]);
			if (!strcasecmp(name, known)) {
				attr->type = PERF_TYPE_HW_CACHE;
				attr->config = cache | access / 2 << 8 | access % 2 << 16;
				return true;
			}
		}
	return false;
}

static bool find_event(const char *name, struct perf_event_attr *attr)
{
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		if (!strcasecmp(name, counters[i].name)) {
			attr->type = counters[i].type;
			attr->config = counters[i].config;
			return true;
		}
	return find_cache_event(name, attr);
}

static bool apply_modifier(const char *modifier, struct perf_event_attr *attr)
{
	attr->exclude_kernel = !strcmp(modifier, ":u");
	attr->exclude_user = !strcmp(modifier, ":k");
	return !*modifier || attr->exclude_kernel || attr->exclude_user;
}

static int check_frequency(uint64_t frequency, struct unspool_error *error)
{
	const long limit = proc_sysctl("kernel/perf_event_max_sample_rate");

	if (limit > 0 && frequency > (uint64_t)limit)
		return fail(error,
			    "the kernel allows %ld samples a second: lower -F, or raise "
			    "the sysctl kernel.perf_event_max_sample_rate",
			    limit);
	return 0;
}

/* Other failures are reported when the event is opened on its target. */
static int check_hardware(const struct trigger *trigger, struct unspool_error *error)
{
	AUTO_CLOSE int fd = perf_open_disabled(trigger->attr, 0, -1);

	if (fd < 0 &&
	    (errno == ENOENT || errno == EOPNOTSUPP || errno == ENODEV || errno == EINVAL))
		return fail(error,
			    "%s: this machine has no hardware counter (PMU) that can sample it, as "
			    "is usual in a virtual machine; -e cpu needs none",
			    trigger->name);
	return 0;
}

int probe_counter(struct trigger *trigger, char *text, const struct options *options,
		  struct unspool_error *error)
{
	struct perf_event_attr *attr = &trigger->attr;
	char *modifier = strchrnul(text, ':');
	bool understood = apply_modifier(modifier, attr);

	*modifier = 0;
	if (!understood || !find_event(text, attr)) {
		CLEANUP(buffer_free) struct buffer forms = {0};

		trigger_add_forms(&forms);
		return fail_usage(error, "unknown event '%s'; -e takes cpu, %s", trigger->name,
				  buffer_text(&forms) ?: "");
	}
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config > PERF_COUNT_SW_TASK_CLOCK) {
		attr->sample_period = 1;
		return 0;
	}
	TRY(check_frequency(options->frequency, error));
	if (attr->type == PERF_TYPE_SOFTWARE) {
		trigger->kind = UNSPOOL_EVENT_CPU;
		trigger->weight = attr->sample_period = NS_PER_SECOND / options->frequency;
		return 0;
	}
	if (attr->type == PERF_TYPE_HARDWARE && attr->config == PERF_COUNT_HW_CPU_CYCLES)
		trigger->kind = UNSPOOL_EVENT_CYCLES;
	trigger->weight = 0;
	attr->freq = 1;
	attr->sample_freq = options->frequency;
	return check_hardware(trigger, error);
}
