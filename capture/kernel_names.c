#include "capture/kernel_names.h"

#include "formats/kernel_symbols.h"

#define ADDRESS_LIMIT 100000

int kernel_names_open(struct kernel_names *names, struct source *source,
		      struct unspool_error *error)
{
	(void)error;
	names->source = source;
	return 0;
}

int kernel_names_advance(struct kernel_names *names, struct unspool_error *error)
{
	(void)error;
	if (names->named.count > ADDRESS_LIMIT)
		table_free(&names->named);
	return 0;
}

int kernel_names_state(struct kernel_names *names, const struct unspool_sample *sample,
		       struct spool_writer *writer, struct unspool_error *error)
{
	for (size_t i = 0; i < sample->kernel_chain.count; i++) {
		uint64_t address = chain_lookup_address(sample->kernel_chain, i);
		struct event event = {.kind = EVENT_KERNEL_SYMBOL};

		if (table_get_number(&names->named, address))
			continue;
		if (!table_put_number(&names->named, address, 1))
			return fail_memory(error);
		if (names->source->find_kernel_symbol(names->source, address, &event.symbol))
			TRY(spool_writer_add(writer, &event, error));
	}
	return 0;
}

void kernel_names_close(struct kernel_names *names)
{
	table_free(&names->named);
}
