#include "formats/recording/code_addresses.h"

#include "formats/recording/event.h"

struct scan {
	uint64_t mask; /* drops a pointer's signature */
	address_visitor *visit;
	void *context;
};

static int scan_words(const struct scan *scan, const uint8_t *bytes, size_t size, size_t word_size,
		      struct unspool_error *error)
{
	for (size_t at = 0; at + word_size <= size; at += word_size) {
		uint64_t word = word_size == 8 ? load_u64(bytes + at) : load_u32(bytes + at);

		if (word & scan->mask)
			TRY(scan->visit(scan->context, word & scan->mask, error));
	}
	return 0;
}

int code_addresses_visit(const struct unspool_sample *sample, const struct map_set *maps,
			 address_visitor *visit, void *context, struct unspool_error *error)
{
	const struct region *last = map_set_last(maps);
	const struct machine *machine = machine_of_sample(sample);
	size_t word_size = machine ? machine->word_size : 8;

	if (!last)
		return 0;

	struct scan scan = {UINT64_MAX >> __builtin_clzll(last->map.end), visit, context};

	TRY(visit(context, last->map.start, error));
	TRY(visit(context, map_set_totals(maps).jitdump, error));
	TRY(scan_words(&scan, sample->registers.values.data, 8 * sample->registers.values.count, 8,
		       error));
	TRY(scan_words(&scan, sample->user_chain.data, 8 * sample->user_chain.count, 8, error));
	for (size_t i = 0; i < sample->span_count; i++) {
		const struct unspool_span *span = &sample->spans[i];
		size_t skipped = MIN(-span->address % word_size, span->size);

		TRY(scan_words(&scan, (const uint8_t *)span->data + skipped, span->size - skipped,
			       word_size, error));
	}
	return 0;
}
