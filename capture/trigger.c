#include "capture/trigger.h"

#include "capture/proc.h"

#include <inttypes.h>

int trigger_cpu(struct trigger *trigger, uint64_t frequency, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	uint64_t period = NS_PER_SECOND / frequency;

	TRY(proc_read(&text, error, "/proc/sys/kernel/perf_event_max_sample_rate"));

	uint64_t limit = strtoull((char *)text.data, NULL, 10);

	if (limit && frequency > limit)
		return fail(error,
			    "the kernel allows %" PRIu64 " samples a second: lower -F, or raise "
			    "the sysctl kernel.perf_event_max_sample_rate",
			    limit);
	*trigger = (struct trigger){
		.name = "cpu",
		.unit = UNSPOOL_UNIT_CPU_NS,
		.weight = period,
		.attr = {.type = PERF_TYPE_SOFTWARE,
			 .config = PERF_COUNT_SW_CPU_CLOCK,
			 .sample_period = period},
	};
	return 0;
}
