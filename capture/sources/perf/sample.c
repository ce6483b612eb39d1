#include "capture/sources/perf/sample.h"

#include "capture/system/host.h"

#include <asm/perf_regs.h>

#if defined(__x86_64__)
/* The kernel refuses to sample the four data segment registers. */
#define REGISTER_MASK ((BIT(PERF_REG_X86_64_MAX) - 1) & ~(0xfULL << PERF_REG_X86_DS))
#define SP_INDEX PERF_REG_X86_SP
#else
#define REGISTER_MASK (BIT(PERF_REG_ARM64_PC + 1) - 1)
#define SP_INDEX PERF_REG_ARM64_SP
#endif

void perf_sample_request(struct perf_event_attr *attr, uint32_t stack_size)
{
	attr->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU |
			    PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
			    PERF_SAMPLE_STACK_USER;
	attr->exclude_callchain_user = 1;
	attr->sample_regs_user = REGISTER_MASK;
	attr->sample_stack_user = stack_size;
}

uint64_t perf_sample_time(struct cursor body)
{
	cursor_u64(&body);
	return cursor_u64(&body);
}

static struct unspool_words take_kernel_chain(struct cursor *body)
{
	uint64_t count = cursor_u64(body);
	const uint8_t *words = cursor_take_array(body, count, sizeof(uint64_t));

	/* The first word only says that the rest are the kernel's. */
	return words && count ? (struct unspool_words){words + sizeof(uint64_t), count - 1}
			      : (struct unspool_words){0};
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

static void take_stack(struct cursor *body, struct unspool_sample *sample,
		       struct unspool_span *stack)
{
	uint64_t room = cursor_u64(body);

	stack->address = word_at(sample->registers.values, SP_INDEX);
	stack->data = cursor_take(body, room);
	stack->size = room ? cursor_u64(body) : 0;
	if (stack->size && !cut_at_auxiliary_vector(stack)) {
		if (stack->size == room) {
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

static void take_user_context(struct cursor *body, struct unspool_sample *sample,
			      struct unspool_span *stack)
{
	uint64_t abi = cursor_u64(body);
	struct unspool_words values = {.count = __builtin_popcountll(REGISTER_MASK)};

	if (abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	values.data = cursor_take_array(body, values.count, sizeof(uint64_t));
	/* Workers that the kernel runs inside a process have a zero stack pointer. */
	if (!values.data || !word_at(values, SP_INDEX))
		return;
	sample->registers = (struct unspool_registers){
		.layout = UNSPOOL_REGISTERS_PERF, .mask = REGISTER_MASK, .values = values};
	/* A 32-bit stack can't be unwound, and its environment would not be found. */
	if (abi == PERF_SAMPLE_REGS_ABI_32)
		sample->flags |= UNSPOOL_SAMPLE_32_BIT;
	else
		take_stack(body, sample, stack);
}

/* A thread that has been reaped has the ID -1. */
static uint32_t take_id(struct cursor *body)
{
	uint32_t id = cursor_u32(body);

	return id == UINT32_MAX ? 0 : id;
}

void perf_sample_decode(struct cursor body, struct capture *capture, struct unspool_span *stack)
{
	struct unspool_sample *sample = &capture->sample;

	*capture = (struct capture){.sample.machine = HOST_MACHINE};
	sample->pid = take_id(&body);
	sample->tid = take_id(&body);
	sample->time_ns = cursor_u64(&body);
	capture->cookie = cursor_u64(&body);
	capture->cpu = (uint32_t)cursor_u64(&body);
	sample->weight = cursor_u64(&body);
	sample->kernel_chain = take_kernel_chain(&body);
	take_user_context(&body, sample, stack);
}
