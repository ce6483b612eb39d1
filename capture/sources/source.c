#include "capture/sources/source.h"

/* The first event or option that the perf backend can't serve, or NULL. */
static const char *needs_bpf(const struct options *options, const trigger_list *triggers)
{
	vector_for_each (trigger, triggers)
		if (trigger->kind == TRIGGER_SYSCALL || trigger->kind == TRIGGER_SIGNAL ||
		    trigger->kind == TRIGGER_OFFCPU || trigger->kind == TRIGGER_RUNQUEUE ||
		    trigger->kind == TRIGGER_WAKEUP || trigger->kind == TRIGGER_ALLOC ||
		    trigger->kind == TRIGGER_CRASH)
			return trigger->name;
	if (options->returns)
		return "--returns";
	if (options->string_arguments)
		return "--string";
	if (options->names_interpreters && options->interpreters)
		return "--runtimes";
	return options->rate_limit ? "--rate-limit" : NULL;
}

int source_new(const struct options *options, const trigger_list *triggers, struct source **source,
	       struct unspool_error *error)
{
	const char *need = needs_bpf(options, triggers);
	struct unspool_error bpf, perf;

	if (options->backend == BACKEND_PERF && need)
		return fail_usage(error, "%s needs BPF: leave out --backend perf", need);
	if (options->backend == BACKEND_BPF || need)
		return bpf_source_new(options, triggers, source, error);
	if (options->backend == BACKEND_PERF)
		return perf_source_new(options, triggers, source, error);
	if (bpf_source_new(options, triggers, source, &bpf) == 0)
		return 0;
	if (perf_source_new(options, triggers, source, &perf) < 0)
		return fail(error, "%s. The perf backend cannot stand in: %s", bpf.message,
			    perf.message);
	(*source)->why_not_bpf = bpf;
	return 0;
}
