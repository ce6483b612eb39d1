#include "capture/sources/perf/sample.h"

#include "formats/recording/perf_fields.h"

#include <elf.h>

static const struct perf_event_attr requested = {
	.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU |
		       PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
		       PERF_SAMPLE_STACK_USER};

void perf_sample_request(struct perf_event_attr *attr, uint32_t stack_size)
{
	attr->sample_type = requested.sample_type;
	attr->exclude_callchain_user = 1;
	attr->sample_regs_user = HOST_MACHINE->perf_mask;
	attr->sample_stack_user = stack_size;
}

uint64_t perf_sample_time(struct cursor body)
{
	cursor_u64(&body);
	return cursor_u64(&body);
}

/*
 * The kernel's copy runs on past main's callers, through the auxiliary vector, into the text of
 * the arguments and the environment. It is cut at the vector, which is known by a run of entries
 * that every kernel writes. Asking /proc would come too late for a process that is short-lived.
 */
static bool cut_at_auxiliary_vector(struct unspool_span *stack)
{
	const uint64_t run[] = {AT_PAGESZ, getpagesize(), AT_CLKTCK, sysconf(_SC_CLK_TCK), AT_PHDR};
	const uint8_t *bytes = stack->data;
	uint64_t slack = (stack->address + stack->size) % sizeof(uint64_t);

	/* From the top, as a frame may hold a copy of the vector. */
	for (int64_t at = (int64_t)(stack->size - slack - sizeof(run)); at >= 0; at -= 8) {
		if (load_u64(bytes + at) == run[0] && !memcmp(bytes + at, run, sizeof(run))) {
			stack->size = at;
			return true;
		}
	}
	return false;
}

/* The top of a main stack is the program's path, and then a null pointer. */
static bool ends_with_path(const struct unspool_span *stack)
{
	const uint8_t *end = (const uint8_t *)stack->data + stack->size;

	return stack->size >= 10 && end[-10] && !end[-9] && !load_u64(end - 8);
}

static void take_stack(const struct perf_fields *fields, uint64_t sp, struct unspool_sample *sample,
		       struct unspool_span *stack)
{
	*stack = (struct unspool_span){sp, fields->stack_used, fields->stack};
	if (stack->size && !cut_at_auxiliary_vector(stack)) {
		if (stack->size == fields->stack_room) {
			sample->flags |= UNSPOOL_SAMPLE_STACK_CUT;
		} else if (sample->kernel_chain.count && ends_with_path(stack)) {
			/* In execve, the old image's SP can point into the new one's text. */
			sample->registers = (struct unspool_registers){0};
			return;
		}
	}
	sample->spans = stack;
	sample->span_count = stack->size > 0;
}

static void take_user_context(const struct perf_fields *fields, struct unspool_sample *sample,
			      struct unspool_span *stack)
{
	const struct unspool_registers registers = {.layout = UNSPOOL_REGISTERS_PERF,
						    .mask = HOST_MACHINE->perf_mask,
						    .values = fields->registers};
	uint64_t sp = registers_get(HOST_MACHINE, &registers, HOST_MACHINE->sp);

	/* Workers that the kernel runs inside a process have a zero stack pointer. */
	if (!sp)
		return;
	sample->registers = registers;
	/* A 32-bit stack can't be unwound, and its environment would not be found. */
	if (fields->abi == PERF_SAMPLE_REGS_ABI_32)
		sample->flags |= UNSPOOL_SAMPLE_32_BIT;
	else
		take_stack(fields, sp, sample, stack);
}

/* A thread that has been reaped has the ID -1. */
static uint32_t known_id(uint32_t id)
{
	return id == UINT32_MAX ? 0 : id;
}

void perf_sample_capture(struct cursor body, struct capture *capture, struct unspool_span *stack)
{
	struct perf_event_attr attr = requested;
	struct perf_fields fields;

	attr.sample_regs_user = HOST_MACHINE->perf_mask;

	bool is_whole = perf_fields_split(&attr, body, &fields);

	*capture = (struct capture){.sample = {.time_ns = fields.time,
					       .pid = known_id(fields.pid),
					       .tid = known_id(fields.tid),
					       .weight = fields.period,
					       .machine = HOST_MACHINE->id},
				    .cookie = fields.id,
				    .cpu = fields.cpu};
	/* The first word only says that the rest are the kernel's. */
	if (fields.chain.count)
		capture->sample.kernel_chain = (struct unspool_words){
			(const uint8_t *)fields.chain.data + sizeof(uint64_t),
			fields.chain.count - 1};
	if (is_whole)
		take_user_context(&fields, &capture->sample, stack);
}
