#include "formats/recording/spans.h"

#include "formats/base/vector.h"

size_t spans_put_in_order(struct unspool_span *spans, size_t count)
{
	uint64_t end = 0;
	size_t kept = 0;

	if (count)
		qsort(spans, count, sizeof(*spans), compare_leading_u64);
	for (size_t i = 0; i < count; i++) {
		struct unspool_span span = spans[i];
		uint64_t shared = end > span.address ? end - span.address : 0;

		if (shared >= span.size)
			continue;
		spans[kept++] = (struct unspool_span){.address = span.address + shared,
						      .data = (const uint8_t *)span.data + shared,
						      .size = span.size - shared};
		end = span.address + span.size;
	}
	return kept;
}
