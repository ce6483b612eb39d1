/*
 * Times the walk alone, with rules and stack bytes in cache. For each engine it prints a line:
 * the name, the frames walked, and the nanoseconds that they took.
 */
#include "unwind/api/input.h"
#include "unwind/stack/unwinder.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define SAMPLE_STRIDE 10
#define REPEATS 8

struct contestant {
	enum unspool_engine engine;
	uint64_t frames, nanoseconds;
};

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static int walk_last_sample(struct unspool_input *input, enum unspool_engine engine,
			    struct unspool_error *error)
{
	struct unwinder *unwinder = input->origin.unwinder;

	return engine_walk(engine, &unwinder->engines, &unwinder->cache, input->origin.space,
			   input->origin.stack.sample, &unwinder->trace, error);
}

static int time_last_sample(struct unspool_input *input, struct contestant *contestant,
			    struct unspool_error *error)
{
	uint64_t start;

	TRY(walk_last_sample(input, contestant->engine, error));
	start = now();
	for (int i = 0; i < REPEATS; i++)
		TRY(walk_last_sample(input, contestant->engine, error));
	contestant->nanoseconds += now() - start;
	contestant->frames += REPEATS * input->origin.unwinder->trace.frames.count;
	return 0;
}

static int time_input(struct unspool_input *input, struct unspool_error *error)
{
	struct contestant all[] = {{.engine = UNSPOOL_ENGINE_NATIVE},
				   {.engine = UNSPOOL_ENGINE_LIBUNWIND}};
	const struct unspool_stack *stack;
	int status;

	for (uint64_t seen = 0; (status = unspool_next(input, &stack, error)) > 0; seen++)
		for (size_t i = 0; seen % SAMPLE_STRIDE == 0 && i < ARRAY_SIZE(all); i++)
			TRY(time_last_sample(input, &all[i], error));
	TRY(status);
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		printf("%s %" PRIu64 " %" PRIu64 "\n", unspool_engine_name(all[i].engine),
		       all[i].frames, all[i].nanoseconds);
	return 0;
}

int main(int argc, char **argv)
{
	struct unspool_options options = {.size = sizeof(options), .flags = UNSPOOL_NO_SYMBOLS};
	struct unspool *session = NULL;
	struct unspool_input *input = NULL;
	struct unspool_error error;
	bool failed;

	if (argc != 2) {
		fputs("usage: walk RECORDING\n", stderr);
		return 2;
	}
	failed = unspool_new(&options, &session, &error) < 0 ||
		 unspool_open(session, argv[1], &input, &error) < 0 ||
		 time_input(input, &error) < 0;
	if (failed)
		fprintf(stderr, "walk: %s\n", error.message);
	unspool_close(input);
	unspool_free(session);
	return failed;
}
