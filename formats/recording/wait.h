/* The stretch of time that a sample covers. */
#ifndef FORMATS_RECORDING_WAIT_H
#define FORMATS_RECORDING_WAIT_H

#include "formats/recording/units.h"

/* False for a sample of one moment, and for a wait whose time is unknown. */
static inline bool sample_lasts(const struct unspool_sample *sample)
{
	return unit_lasts(sample->unit) && sample->time_ns && sample->weight;
}

/* The first moment that a sample covers. As with its time, 0 is unknown. */
static inline uint64_t sample_start_ns(const struct unspool_sample *sample)
{
	return sample->time_ns -
	       (sample_lasts(sample) ? MIN(sample->weight, sample->time_ns - 1) : 0);
}

/* The same as a date, given that of the sample's time. */
static inline uint64_t sample_start_date_ns(const struct unspool_sample *sample, uint64_t date_ns)
{
	return date_ns - MIN(date_ns - 1, sample->time_ns - sample_start_ns(sample));
}

#endif
