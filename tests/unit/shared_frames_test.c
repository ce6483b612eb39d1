/*
 * A walk takes steps over from the thread's last one. Here a thread samples itself along random
 * chains of calls, which use the same stack slots again and again. Each stack must be what libgcc's
 * unwinder finds; and if it is cut or spoiled, what a walk of careful steps alone finds.
 */
#include "formats/base/common.h"
#include "formats/recording/maps.h"
#include "unwind/unspool.h"

#include <alloca.h>
#include <elf.h>
#include <execinfo.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <ucontext.h>

#include <cmocka.h>

#define SAMPLES 1500
#define DEPTH_LIMIT 24
#define MAP_LIMIT 256
#define APART __attribute__((noinline))

static struct unspool_process *process;
static struct unspool_error error;
static uint64_t stack_top, copy[32 * KIB];
static int memory, samples, in_handler, stops[UNSPOOL_STOP_COUNT], signal_frames;
static unsigned seed = 1;
static volatile int depth;

static unsigned below(size_t limit)
{
	return (unsigned)((size_t)rand_r(&seed) % limit);
}

/* `explain` shows each step, which the quick ones can't. */
static void assert_as_explained(const struct unspool_sample *sample)
{
	const struct unspool_stack *stack;
	const char *text;
	char line[64];

	assert_int_equal(unspool_unwind(process, sample, &stack, &error), 0);
	assert_int_equal(unspool_explain(stack, &text, &error), 0);
	for (size_t i = 0; i < stack->step_count; i++) {
		snprintf(line, sizeof(line), "\nframe %zu: pc 0x%" PRIx64 " ", i,
			 stack->steps[i].pc);
		text = strstr(text, line);
		assert_non_null(text);
		snprintf(line, sizeof(line), ", found by %s\n",
			 unspool_method_name(stack->steps[i].method));
		text = strstr(text, ", found by ");
		assert_true(text && starts_with(text, line));
	}
	snprintf(line, sizeof(line), "\nstop: %s:", unspool_stop_name(stack->stop));
	assert_null(strstr(text, "\nframe "));
	assert_non_null(strstr(text, line));
	stops[stack->stop]++;
}

static void assert_as_traced(const struct unspool_sample *sample, void *const *pcs, size_t count)
{
	const struct unspool_stack *stack;

	assert_int_equal(unspool_unwind(process, sample, &stack, &error), 0);
	assert_int_equal(stack->stop, UNSPOOL_STOP_ROOT);
	/* A sanitizer has a frame of its own inside backtrace. */
	assert_in_range(count, stack->step_count, stack->step_count + 1);
	for (size_t i = 1; i < stack->step_count; i++) {
		assert_int_equal(stack->steps[i].pc, (uintptr_t)pcs[count - stack->step_count + i]);
		signal_frames += stack->steps[i].method == UNSPOOL_METHOD_SIGNAL;
	}
}

static APART void sample_self(void)
{
	struct unspool_sample sample = {.registers.layout = UNSPOOL_REGISTERS_DWARF};
	void *pcs[256];
	const int count = backtrace(pcs, ARRAY_SIZE(pcs));
	ucontext_t context;

	getcontext(&context);
#ifdef __x86_64__
	const greg_t *known = context.uc_mcontext.gregs;
	const uint64_t sp = known[REG_RSP], values[] = {known[REG_RBP], sp, known[REG_RIP]};

	sample.machine = EM_X86_64;
	sample.registers.mask = BIT(6) | BIT(7) | BIT(16);
#else
	const mcontext_t *known = &context.uc_mcontext;
	const uint64_t sp = known->sp,
		       values[] = {known->regs[29], known->regs[30], sp, known->regs[30]};

	sample.machine = EM_AARCH64;
	sample.registers.mask = UINT64_C(0xf) << 29;
#endif
	struct unspool_span span = {sp, stack_top - sp, copy};
	const size_t words = span.size / 8;

	assert_in_range(span.size, 8, sizeof(copy));
	assert_int_equal(pread(memory, copy, span.size, (off_t)sp), span.size);
	sample.registers.values = (struct unspool_words){values, ARRAY_SIZE(values)};
	sample.spans = &span;
	sample.span_count = 1;
	samples++;
	assert_as_traced(&sample, pcs, (size_t)count);

	/* One that follows a whole stack can share all of it but the word that is another. */
	if (below(2)) {
		const uintptr_t victim = (uintptr_t)pcs[1 + below((size_t)count - 1)];
		const uintptr_t other = (uintptr_t)pcs[below((size_t)count)];

		for (size_t i = 0; i < words; i++)
			copy[i] = copy[i] == victim ? other : copy[i];
	} else {
		span.size = 8 * (uint64_t)(1 + below(words));
		sample.flags = UNSPOOL_SAMPLE_STACK_CUT;
	}
	assert_as_explained(&sample);
	/* Explaining leaves nothing to share. */
	assert_int_equal(pread(memory, copy, 8 * words, (off_t)sp), 8 * words);
	span.size = 8 * words;
	assert_as_traced(&sample, pcs, (size_t)count);
}

static void branch(void);

/* These two have frames of one size, so that they take each other's slots. */
static APART void left(void)
{
	branch();
	__asm__ volatile("nop");
}

static APART void right(void)
{
	branch();
	__asm__ volatile("nop; nop");
}

static APART void with_alloca(void)
{
	volatile char *room = alloca(16 * (size_t)(1 + below(4)));

	*room = 0;
	branch();
	*room = 1;
}

static APART void recursive(unsigned turns)
{
	if (turns)
		recursive(turns - 1);
	else
		branch();
	__asm__ volatile("nop");
}

static void handler(int number)
{
	(void)number;
	branch();
	in_handler--;
}

static APART void branch(void)
{
	depth++;
	for (unsigned calls = 1 + below(2); calls && samples < SAMPLES; calls--) {
		const unsigned choice = depth < DEPTH_LIMIT ? below(7) : 6;

		if (choice == 0)
			left();
		else if (choice == 1)
			right();
		else if (choice == 2)
			with_alloca();
		else if (choice == 3)
			recursive(below(3));
		else if (choice == 4 && in_handler < 2)
			in_handler++, raise(SIGUSR1);
		else
			sample_self();
	}
	depth--;
}

static void open_self(struct unspool *session)
{
	static char lines[MAP_LIMIT][PATH_MAX];
	struct unspool_map maps[MAP_LIMIT];
	FILE *file = fopen("/proc/self/maps", "r");
	pthread_attr_t attributes;
	size_t count = 0, size;
	void *base;

	assert_non_null(file);
	for (struct maps_line line; count < MAP_LIMIT && fgets(lines[count], PATH_MAX, file);)
		if (maps_parse_line(lines[count], &line) && line.map.executable)
			maps[count++] = line.map;
	fclose(file);
	assert_int_equal(unspool_process_new(session, maps, count, &process, &error), 0);
	assert_int_equal(pthread_getattr_np(pthread_self(), &attributes), 0);
	pthread_attr_getstack(&attributes, &base, &size);
	pthread_attr_destroy(&attributes);
	stack_top = (uintptr_t)base + size;
	memory = open("/proc/self/mem", O_RDONLY);
}

static void shared_frames_are_those_of_a_full_walk(void **state)
{
	const struct unspool_options options = {.size = sizeof(options),
						.flags = UNSPOOL_NO_SYMBOLS | UNSPOOL_LAZY_FRAMES};
	struct unspool *session;

	(void)state;
	assert_int_equal(unspool_new(&options, &session, &error), 0);
	open_self(session);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_NODEFER},
		  NULL);
	while (samples < SAMPLES)
		branch();
	assert_true(signal_frames > 100 && stops[UNSPOOL_STOP_STACK_CUT] > 100);
	unspool_process_free(process);
	unspool_free(session);
	close(memory);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shared_frames_are_those_of_a_full_walk),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
