#include "unwind/profile/keys.h"

#include "formats/machine/registers.h"

#include <inttypes.h>

#define NOTHING "[none]"
#define LARGEST_ERRNO 4095
#define LARGEST_DECIMAL (UINT64_C(1) << 31)
#define UNUSED __attribute__((unused))

static struct key_value read_thread(const struct unspool_stack *stack, UNUSED unsigned argument)
{
	return (struct key_value){.text = stack->comm};
}

static struct key_value read_process(const struct unspool_stack *stack, UNUSED unsigned argument)
{
	return (struct key_value){.number = stack->sample->pid};
}

static struct key_value read_tid(const struct unspool_stack *stack, UNUSED unsigned argument)
{
	return (struct key_value){.number = stack->sample->tid};
}

static struct key_value read_event(const struct unspool_stack *stack, UNUSED unsigned argument)
{
	return (struct key_value){.text = stack->sample->event};
}

static struct key_value read_argument(const struct unspool_stack *stack, unsigned argument)
{
	if (argument > stack->sample->arguments.count)
		return (struct key_value){.text = NOTHING};
	return (struct key_value){.number = word_at(stack->sample->arguments, argument - 1)};
}

static struct key_value read_string(const struct unspool_stack *stack, unsigned argument)
{
	for (size_t i = 0; i < stack->sample->string_count; i++) {
		const char *text = stack->sample->strings[i].text;

		if (!argument || stack->sample->strings[i].argument == argument)
			return (struct key_value){.text = *text ? text : "[empty]"};
	}
	return (struct key_value){.text = NOTHING};
}

static struct key_value read_returned(const struct unspool_stack *stack, UNUSED unsigned argument)
{
	if (stack->sample->has_returned)
		return (struct key_value){.number = stack->sample->returned};
	return (struct key_value){.text = stack->sample->unreturned ? "[never]" : NOTHING};
}

static void describe_process(struct buffer *out, uint64_t pid, const struct unspool_stack *stack)
{
	buffer_printf(out, "%s %" PRIu64, stack->comm ?: "[unknown]", pid);
}

/* Counts and errors in decimal, and what looks like an address in hexadecimal. */
static void describe_word(struct buffer *out, uint64_t word,
			  UNUSED const struct unspool_stack *stack)
{
	if (word <= LARGEST_DECIMAL || -word <= LARGEST_ERRNO)
		buffer_printf(out, "%" PRId64, (int64_t)word);
	else if (word >> 32 == 0 && (uint32_t)-word <= LARGEST_ERRNO)
		buffer_printf(out, "%" PRIu64 " (%" PRId32 ")", word, (int32_t)word);
	else
		buffer_printf(out, "0x%" PRIx64, word);
}

const struct key keys[KEY_COUNT] = {
	[KEY_THREAD] = {read_thread, .by = "thread", .label = "thread", .filter = "comm",
			.filter_help = "Only threads of this name, which may have wildcards",
			.longest = COMM_LENGTH},
	[KEY_PROCESS] = {read_process, describe_process, .by = "process", .label = "pid",
			 .filter = "pid", .filter_help = "Only these processes, as in 12,34",
			 .is_id = true},
	[KEY_TID] = {read_tid, .label = "tid", .filter = "tid", .filter_help = "Only these threads",
		     .is_id = true},
	[KEY_EVENT] = {read_event, .filter = "event", .filter_help = "Only this event, likewise"},
	[KEY_ARGUMENT] = {read_argument, describe_word, .by = "arg:N", .is_private = true},
	[KEY_STRING] = {read_string, .by = "string[:N]", .is_private = true},
	[KEY_RETURNED] = {read_returned, describe_word, .by = "returned", .is_private = true},
};
