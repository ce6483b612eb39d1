/* A sample of time blocked stands for a stretch of time: as long as its weight, up to its time. */
#ifndef FORMATS_RECORDING_WAIT_H
#define FORMATS_RECORDING_WAIT_H

#include "formats/base/common.h"
#include "formats/types.h"

/* False for a sample of one moment, and for a wait whose time is unknown. */
static inline bool sample_lasts(const struct unspool_sample *sample)
{
	return sample->unit == UNSPOOL_UNIT_BLOCKED_NS && sample->time_ns && sample->weight;
}

/* The first moment that a sample covers. As with its time, 0 is unknown. */
static inline uint64_t sample_start_ns(const struct unspool_sample *sample)
{
	return sample->time_ns -
	       (sample_lasts(sample) ? MIN(sample->weight, sample->time_ns - 1) : 0);
}

#endif
