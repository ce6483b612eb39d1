/* From the BPF program's record to a sample. */
#include "capture/sources/bpf/decode.h"
#include "formats/machine/machine.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define BLOCK WIRE_BLOCK_SIZE
#define BASE UINT64_C(0x7000000)

struct fixture {
	struct bpf_decoder decoder;
	struct unspool_sample sample;
	struct wire_sample *wire;
};

static int set_up(void **state)
{
	struct fixture *fixture = *state = calloc(1, sizeof(*fixture));

	return !fixture || !(fixture->wire = calloc(1, sizeof(*fixture->wire) + 8 * BLOCK));
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	buffer_free(&fixture->decoder.copy);
	free(fixture->wire);
	free(fixture);
	return 0;
}

static const struct unspool_span *decode(struct fixture *fixture, size_t span_count)
{
	struct unspool_error error;

	assert_int_equal(bpf_decode(&fixture->decoder, fixture->wire, &fixture->sample, &error), 0);
	assert_int_equal(fixture->sample.span_count, span_count);
	return fixture->sample.spans;
}

static void an_absent_block_is_a_hole(void **state)
{
	struct fixture *fixture = *state;

	fixture->wire->stacks[0] = (struct wire_span){BASE + 100, 4 * BLOCK - 108};
	fixture->wire->absent[1] = true;

	const struct unspool_span *spans = decode(fixture, 2);

	assert_int_equal(spans[0].address, BASE + 100);
	assert_int_equal(spans[0].size, BLOCK - 100);
	assert_int_equal(spans[1].address, BASE + 2 * BLOCK);
	assert_int_equal(spans[1].size, 2 * BLOCK - 8);
	assert_ptr_equal(spans[1].data, fixture->wire->blocks + 2 * BLOCK);
}

static void a_signal_stack_inside_the_threads_own_is_kept_once(void **state)
{
	struct fixture *fixture = *state;

	fixture->wire->stacks[0] = (struct wire_span){BASE + BLOCK, 64};
	fixture->wire->stacks[1] = (struct wire_span){BASE, 3 * BLOCK};

	const struct unspool_span *spans = decode(fixture, 1);

	assert_int_equal(spans[0].address, BASE);
	assert_int_equal(spans[0].size, 3 * BLOCK);
}

static void a_return_probe_is_undone(void **state)
{
	struct fixture *fixture = *state;
	struct wire_sample *wire = fixture->wire;
	const uint64_t trampoline = 0x7fffffffe000;

	/* Where a call pushes it, and where a function that was given it in a register saves it. */
	wire->stacks[0] = (struct wire_span){BASE, 64};
	memcpy(wire->blocks + (HOST_MACHINE->call_push ? 32 : 24), &trampoline, 8);
	wire->returns = (struct wire_returns){1, trampoline, {{BASE + 32, 0x401234}}};

	const struct unspool_span *spans = decode(fixture, 1);

	assert_non_null(memmem(spans->data, spans->size, &(uint64_t){0x401234}, 8));
	assert_null(memmem(spans->data, spans->size, &trampoline, 8));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(an_absent_block_is_a_hole, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_signal_stack_inside_the_threads_own_is_kept_once,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_return_probe_is_undone, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
