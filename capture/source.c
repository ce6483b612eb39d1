#include "capture/source.h"

int source_new(const struct options *options, struct source **source, struct unspool_error *error)
{
	struct unspool_error bpf, perf;

	if (options->backend == BACKEND_BPF)
		return bpf_source_new(options, source, error);
	if (options->backend == BACKEND_PERF)
		return perf_source_new(options, source, error);
	if (bpf_source_new(options, source, &bpf) == 0)
		return 0;
	if (perf_source_new(options, source, &perf) < 0)
		return fail(error, "%s. The perf backend cannot stand in: %s", bpf.message,
			    perf.message);
	(*source)->why_not_bpf = bpf;
	return 0;
}
