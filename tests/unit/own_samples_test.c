/* The parts of the interface that take a caller's own maps and samples. */
#include "formats/base/common.h"
#include "unwind/unspool.h"

#include <elf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#define PC 0x1234

static const struct unspool_map maps[] = {
	{.start = 0x1000, .end = 0x2000, .path = "/no/such/file", .executable = true},
	{.start = 0x9000, .end = 0x8000},
};
static const uint64_t values[] = {PC, 0x7000};
static const struct unspool_span backwards[] = {{0x7008, 8, values}, {0x7000, 8, values}};
static const struct unspool_sample plain = {
	.time_ns = 5,
	.pid = 1,
	.tid = 1,
	.machine = EM_X86_64,
	.registers = {.layout = UNSPOOL_REGISTERS_NAMED,
		      .names = (const char *const[]){"rip", "rsp"},
		      .values = {values, 2}},
};
static struct unspool *session;
static struct unspool_error error;

static void assert_plain_stack(const struct unspool_stack *stack)
{
	assert_int_equal(stack->frame_count, 1);
	assert_int_equal(stack->frames[0].pc, PC);
	assert_string_equal(stack->frames[0].map->path, maps[0].path);
	assert_int_equal(stack->stop, UNSPOOL_STOP_MODULE_MISSING);
}

static void a_process_refuses_bad_arguments_and_goes_on(void **state)
{
	struct unspool_process *process;
	const struct unspool_stack *stack;
	struct unspool_sample sample = plain;

	(void)state;
	assert_int_equal(unspool_process_new(session, maps, 2, &process, &error),
			 UNSPOOL_ERROR_USAGE);
	assert_int_equal(unspool_process_new(session, maps, 1, &process, &error), 0);
	sample.spans = backwards;
	sample.span_count = 2;
	assert_int_equal(unspool_unwind(process, &sample, &stack, &error), UNSPOOL_ERROR_USAGE);
	assert_int_equal(unspool_unwind(process, &plain, &stack, &error), 0);
	assert_plain_stack(stack);
	unspool_process_free(process);
}

static void empty_arguments_give_short_stacks(void **state)
{
	struct unspool_process *process;
	const struct unspool_stack *stack;

	(void)state;
	assert_int_equal(unspool_process_new(session, NULL, 0, &process, &error), 0);
	assert_int_equal(unspool_unwind(process, &plain, &stack, &error), 0);
	assert_int_not_equal(stack->stop, UNSPOOL_STOP_ROOT);
	assert_int_equal(unspool_unwind(process, &(struct unspool_sample){0}, &stack, &error), 0);
	assert_int_equal(stack->frame_count, 0);
	unspool_process_free(process);
}

static void offer_bad_samples(struct unspool_writer *writer)
{
	static const struct unspool_string strings[65];
	struct unspool_sample bad[] = {plain, plain, plain, plain};

	bad[0].time_ns--;
	bad[1].machine = EM_AARCH64;
	bad[2].strings = strings;
	bad[2].string_count = ARRAY_SIZE(strings);
	bad[3].spans = &(struct unspool_span){0x7000, 64 * MIB, values};
	bad[3].span_count = 1;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(unspool_writer_add(writer, &bad[i], &error), UNSPOOL_ERROR_USAGE);
}

static void what_a_writer_refuses_leaves_no_trace(void **state)
{
	int fd = memfd_create("spool", 0);
	struct unspool_writer *writer;
	struct unspool_input *input;
	const struct unspool_stack *stack;
	char path[32];

	(void)state;
	assert_int_equal(unspool_writer_new(session, fd, EM_X86_64, NULL, &writer, &error), 0);
	assert_int_equal(unspool_writer_set_maps(writer, 1, maps, 1, &error), 0);
	assert_int_equal(unspool_writer_add(writer, &plain, &error), 0);
	assert_int_equal(unspool_writer_set_maps(writer, 1, &maps[1], 1, &error),
			 UNSPOOL_ERROR_USAGE);
	offer_bad_samples(writer);
	assert_int_equal(unspool_writer_add(writer, &plain, &error), 0);
	assert_int_equal(unspool_writer_finish(writer, &error), 0);
	unspool_writer_free(writer);

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	assert_int_equal(unspool_open(session, path, &input, &error), 0);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(unspool_next(input, &stack, &error), 1);
		assert_plain_stack(stack);
	}
	assert_int_equal(unspool_next(input, &stack, &error), 0);
	assert_false(unspool_summarize(input)->damaged);
	unspool_close(input);
	close(fd);
}

static void null_can_be_freed(void **state)
{
	(void)state;
	unspool_close(NULL);
	unspool_packer_free(NULL);
	unspool_process_free(NULL);
	unspool_writer_free(NULL);
	unspool_free(NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_process_refuses_bad_arguments_and_goes_on),
		cmocka_unit_test(empty_arguments_give_short_stacks),
		cmocka_unit_test(what_a_writer_refuses_leaves_no_trace),
		cmocka_unit_test(null_can_be_freed),
	};

	if (unspool_new(NULL, &session, &error) < 0)
		return 1;

	int failed = cmocka_run_group_tests(tests, NULL, NULL);

	unspool_free(session);
	return failed;
}
