#include "formats/timeline.h"

#define NARROWEST_NS UINT64_C(1000000)

uint64_t timeline_bucket_ns(const struct timeline *timeline)
{
	return NARROWEST_NS << timeline->doublings;
}

static bool add_slice(struct timeline *timeline, struct timeline_slice slice)
{
	uint64_t key = (uint64_t)slice.entry * TIMELINE_BUCKETS + slice.bucket % TIMELINE_BUCKETS;
	uint64_t number = table_get_number(&timeline->slice_index, key);

	if (!number)
		return vector_push(&timeline->slices, slice) &&
		       table_put_number(&timeline->slice_index, key, timeline->slices.count);
	timeline->slices.items[number - 1].value += slice.value;
	return true;
}

/* Widens the buckets until they span `first` to `last`, and merges the slices in place. */
static bool widen(struct timeline *timeline)
{
	size_t count = timeline->slices.count;
	unsigned shift = 0;

	while ((timeline->last >> shift) - (timeline->first >> shift) >= TIMELINE_BUCKETS)
		shift++;
	timeline->doublings += shift;
	timeline->first >>= shift;
	timeline->last >>= shift;
	timeline->slices.count = 0;
	table_free(&timeline->slice_index);
	for (size_t i = 0; i < count; i++) {
		struct timeline_slice slice = timeline->slices.items[i];

		slice.bucket >>= shift;
		if (!add_slice(timeline, slice))
			return false;
	}
	return true;
}

/* A difference of rounded totals, so that an entry's slices add up to exactly its value. */
static uint64_t value_added(const struct profile *profile, const struct profile_entry *entry,
			    const struct unspool_sample *sample)
{
	struct profile_entry before = *entry;

	before.samples--;
	before.weight -= sample->weight;
	return profile_value(profile, entry) - profile_value(profile, &before);
}

bool timeline_add(struct timeline *timeline, const struct profile *profile, uint32_t entry,
		  const struct unspool_sample *sample)
{
	uint64_t bucket = sample->time_ns / timeline_bucket_ns(timeline);

	if (!sample->time_ns || timeline->untimed) {
		timeline->untimed = true;
		timeline->slices.count = 0;
		return true;
	}
	timeline->first = timeline->slices.count ? MIN(timeline->first, bucket) : bucket;
	timeline->last = MAX(timeline->last, bucket);
	if (timeline->last - timeline->first >= TIMELINE_BUCKETS && !widen(timeline))
		return false;

	struct timeline_slice slice = {
		.bucket = sample->time_ns / timeline_bucket_ns(timeline),
		.value = value_added(profile, &profile->entries.items[entry], sample),
		.entry = entry,
	};

	return add_slice(timeline, slice);
}

void timeline_free(struct timeline *timeline)
{
	free(timeline->slices.items);
	table_free(&timeline->slice_index);
}
