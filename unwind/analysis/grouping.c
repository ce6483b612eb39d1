#include "unwind/analysis/grouping.h"

#include "formats/machine/registers.h"

#include <inttypes.h>

#define NOTHING "[none]"
#define LARGEST_ERRNO 4095
#define LARGEST_DECIMAL (UINT64_C(1) << 31)

/* Its threads may have names of their own, so it keeps that of the first one seen. */
static const char *name_process(struct grouping *grouping, const struct unspool_stack *stack)
{
	const char *name = table_get(&grouping->processes, stack->sample->pid);

	if (name)
		return name;
	buffer_printf(&grouping->name, "%s %" PRIu32, stack->comm ?: "[unknown]",
		      stack->sample->pid);
	name = buffer_text(&grouping->name);
	name = name ? strings_intern(&grouping->strings, name) : NULL;
	return name && table_put(&grouping->processes, stack->sample->pid, name) ? name : NULL;
}

/* Counts and errors in decimal, and what looks like an address in hexadecimal. */
static const char *name_number(struct buffer *name, uint64_t number)
{
	if (number <= LARGEST_DECIMAL || -number <= LARGEST_ERRNO)
		buffer_printf(name, "%" PRId64, (int64_t)number);
	else if (number >> 32 == 0 && (uint32_t)-number <= LARGEST_ERRNO)
		buffer_printf(name, "%" PRIu64 " (%" PRId32 ")", number, (int32_t)number);
	else
		buffer_printf(name, "0x%" PRIx64, number);
	return buffer_text(name);
}

static const char *name_string(const struct unspool_sample *sample, unsigned argument)
{
	for (size_t i = 0; i < sample->string_count; i++)
		if (!argument || sample->strings[i].argument == argument)
			return *sample->strings[i].text ? sample->strings[i].text : "[empty]";
	return NOTHING;
}

const char *grouping_name(struct grouping *grouping, const struct unspool_stack *stack)
{
	const struct unspool_sample *sample = stack->sample;

	grouping->name.size = 0;
	switch (grouping->kind) {
	case GROUPING_PROCESS:
		return name_process(grouping, stack);
	case GROUPING_STRING:
		return name_string(sample, grouping->argument);
	case GROUPING_ARGUMENT:
		return grouping->argument <= sample->arguments.count
			       ? name_number(&grouping->name,
					     word_at(sample->arguments, grouping->argument - 1))
			       : NOTHING;
	default:
		if (sample->has_returned)
			return name_number(&grouping->name, sample->returned);
		return sample->unreturned ? "[never]" : NOTHING;
	}
}

void grouping_free(struct grouping *grouping)
{
	buffer_free(&grouping->name);
	table_free(&grouping->processes);
	strings_free(&grouping->strings);
}
