#include "capture/sources/perf/sample.h"

#include "capture/arch/arch.h"
#include "formats/recording/main_stack.h"
#include "formats/recording/perf_fields.h"

static const struct perf_event_attr requested = {
	.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU |
		       PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
		       PERF_SAMPLE_STACK_USER};

void perf_sample_request(struct perf_event_attr *attr, uint32_t stack_size)
{
	attr->sample_type = requested.sample_type;
	attr->exclude_callchain_user = 1;
	attr->sample_regs_user = host_machine()->perf_mask;
	attr->sample_stack_user = stack_size;
}

uint64_t perf_sample_time(struct cursor body)
{
	cursor_u64(&body);
	return cursor_u64(&body);
}

/* Asking /proc where the main stack ends would come too late for a process that is short-lived. */
static void take_stack(const struct perf_fields *fields, uint64_t sp, struct unspool_sample *sample,
		       struct unspool_span *stack)
{
	*stack = (struct unspool_span){sp, fields->stack_used, fields->stack};
	if (stack->size &&
	    !main_stack_cut(stack, sp, fields->abi == PERF_SAMPLE_REGS_ABI_32 ? 4 : 8)) {
		if (stack->size == fields->stack_room) {
			sample->flags |= UNSPOOL_SAMPLE_STACK_CUT;
		} else if (sample->kernel_chain.count &&
			   main_stack_ends_with_path(stack, host_machine()->word_size)) {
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
	sample->registers = (struct unspool_registers){.layout = UNSPOOL_REGISTERS_PERF,
						       .mask = host_machine()->perf_mask,
						       .values = fields->registers};
	sample->flags |= fields->abi == PERF_SAMPLE_REGS_ABI_32 ? UNSPOOL_SAMPLE_32_BIT : 0;

	uint64_t sp = sample_sp(sample);

	/* Workers that the kernel runs inside a process have a zero stack pointer. */
	if (sp)
		take_stack(fields, sp, sample, stack);
	else
		sample->registers = (struct unspool_registers){0};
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

	attr.sample_regs_user = host_machine()->perf_mask;

	bool is_whole = perf_fields_split(&attr, body, &fields);

	*capture = (struct capture){.sample = {.time_ns = fields.time,
					       .pid = known_id(fields.pid),
					       .tid = known_id(fields.tid),
					       .weight = fields.period,
					       .machine = host_machine()->id},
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
