#include "unwind/runtimes/runtime.h"

static const struct runtime *const all[] = {
	&go_runtime,
	&jit_runtime,
	&interpreted_runtime,
};

_Static_assert(ARRAY_SIZE(all) <= RUNTIME_LIMIT, "raise RUNTIME_LIMIT");

int runtime_of_image(const struct elf_image *image, const struct runtime **runtime, void **state,
		     struct unspool_error *error)
{
	*runtime = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		if (!all[i]->recognize)
			continue;
		*state = calloc(1, all[i]->module_state_size);
		if (!*state)
			return fail_memory(error);
		if (all[i]->recognize(*state, image)) {
			*runtime = all[i];
			return 0;
		}
		free(*state);
	}
	*state = NULL;
	return 0;
}

int runtimes_open(struct runtimes *runtimes, const struct runtime_input *input,
		  struct unspool_error *error)
{
	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		if (!all[i]->open)
			continue;

		void *state = all[i]->open(input);

		if (!state)
			return fail_memory(error);
		runtimes->items[runtimes->count].runtime = all[i];
		runtimes->items[runtimes->count++].state = state;
	}
	return 0;
}

void runtimes_close(struct runtimes *runtimes)
{
	for (size_t i = 0; i < runtimes->count; i++)
		runtimes->items[i].runtime->close(runtimes->items[i].state);
	runtimes->count = 0;
}
