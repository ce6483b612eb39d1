#include "unwind/cli/console/cut_advice.h"

#include "formats/base/common.h"
#include "formats/recording/names.h"

#define RECORDER_LIMIT MIB
/* A copy starts at the red zone, and is made in blocks. */
#define RECORDER_SLACK (8 * KIB)
#define PERF_LIMIT 65528
/* The kernel shortens the copy to fit the registers and its own frames into a record of 64 KiB. */
#define PERF_SLACK 1536

/* Spans that lie further apart than any copy reaches are of different stacks, as in Go. */
uint64_t copy_length(const struct unspool_sample *sample)
{
	const struct unspool_span *spans = sample->spans;
	uint64_t longest = 0;

	for (size_t first = 0, i = 0; i < sample->span_count; i++) {
		if (spans[i].address - spans[first].address > RECORDER_LIMIT + RECORDER_SLACK)
			first = i;
		longest = MAX(longest, spans[i].address - spans[first].address + spans[i].size);
	}
	return longest;
}

const char *cut_advice(const struct unspool_summary *summary, uint64_t longest)
{
	bool by_bpf = strcasestr(summary->recorder ?: "", "bpf");

	if (longest >= RECORDER_LIMIT - RECORDER_SLACK)
		return "the stack was longer than the copy, which is at its maximum of 1 MiB";
	if (by_bpf)
		return "the stack was longer than the copy; --stack-size can be up to 1M";
	if (longest >= PERF_LIMIT - PERF_SLACK && longest <= PERF_LIMIT)
		return "the stack was longer than the copy, which is at the maximum for perf "
		       "events; "
		       "unspool-record copies up to 1 MiB with BPF";
	if (strcmp(summary->format, "perf.data") == 0)
		return "the stack was longer than the copy; record with a larger stack size, up to "
		       "--call-graph dwarf,65528";
	return stop_explanation(UNSPOOL_STOP_STACK_CUT);
}
