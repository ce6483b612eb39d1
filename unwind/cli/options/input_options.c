#include "unwind/cli/options/input_options.h"

#include "unwind/cli/options/filter_options.h"
#include "unwind/cli/options/view_options.h"

#include <sched.h>

#define THREAD_LIMIT 1024

enum {
	OPTION_SYMFS = 0x100,
	OPTION_BINARIES,
	OPTION_STORE,
	OPTION_CACHE_SIZE,

	OPTION_SCAN,
	OPTION_ENGINE,
};

static const struct argp_option options[] = {
	{"symfs", OPTION_SYMFS, "DIR", 0, "Look recorded paths up under DIR", 0},
	{"binaries", OPTION_BINARIES, "DIR", 0,
	 "Search DIR recursively, or a tar or zip file, by build ID and then by name; may be "
	 "repeated",
	 0},
	{"store", OPTION_STORE, "DIR", 0, "The folder of modules that recordings share", 0},
	{"jobs", 'j', "N", 0, "Use N threads; one for each processor by default", 0},
	{"cache-size", OPTION_CACHE_SIZE, "MIB", 0,
	 "Keep up to this many MiB of rules and names (256)", 0},
	{"engine", OPTION_ENGINE, "NAME", 0, "Unwind with native (the default), libunwind or libdw",
	 0},
	{"scan", OPTION_SCAN, NULL, 0,
	 "Where all else fails, search the stack for return addresses", 0},
	{0},
};

static enum unspool_engine option_engine(struct argp_state *state, const char *name)
{
	for (int engine = 0; engine < UNSPOOL_ENGINE_COUNT; engine++)
		if (strcasecmp(name, unspool_engine_name(engine)) == 0)
			return engine;
	argp_error(state, "--engine takes native, libunwind or libdw, not '%s'", name);
	return UNSPOOL_ENGINE_NATIVE;
}

static unsigned processor_count(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed)
								    : THREAD_LIMIT;
}

static void refuse_conflicts(const struct inputs *inputs, struct argp_state *state)
{
	uint32_t flags = inputs->options.flags;

	if ((flags & UNSPOOL_NO_SYMBOLS) && inputs->filter.functions.texts.count)
		argp_error(state, "--function needs names; leave out --no-symbols");
	if ((flags & UNSPOOL_NO_SYMBOLS) && inputs->view.frames == VIEW_RUNTIME)
		argp_error(state, "--frames runtime needs names; leave out --no-symbols");
	if ((flags & UNSPOOL_NO_SYMBOLS) && inputs->view.hidden.texts.count)
		argp_error(state, "--hide needs names; leave out --no-symbols");
	if ((flags & UNSPOOL_SCAN) && inputs->options.engine != UNSPOOL_ENGINE_NATIVE)
		argp_error(state, "only the native engine can --scan; leave out one of the two");
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct inputs *inputs = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &inputs->filter;
		return 0;
	case OPTION_SYMFS:
		inputs->options.symfs = argument;
		return 0;
	case 'j':
		inputs->options.threads =
			(unsigned)option_number(state, "-j", argument, THREAD_LIMIT);
		return 0;
	case OPTION_CACHE_SIZE:
		inputs->options.cache_size =
			option_number(state, "--cache-size", argument, MIB) * MIB;
		return 0;
	case OPTION_STORE:
		inputs->options.store = argument;
		return 0;
	case OPTION_BINARIES:
		return vector_push(&inputs->binaries, argument) ? 0 : ENOMEM;
	case OPTION_ENGINE:
		inputs->options.engine = option_engine(state, argument);
		return 0;
	case OPTION_SCAN:
		inputs->options.flags |= UNSPOOL_SCAN;
		return 0;
	case ARGP_KEY_ARG:
		return vector_push(&inputs->paths, argument) ? 0 : ENOMEM;
	case ARGP_KEY_END:
		inputs->options.threads = inputs->options.threads ?: processor_count();
		if (!inputs->paths.count)
			argp_error(state, "no input given");
		if (inputs->wanted && inputs->paths.count != inputs->wanted)
			argp_error(state, "give %s",
				   inputs->wanted == 1 ? "one input" : "two inputs");
		refuse_conflicts(inputs, state);
		return vector_push(&inputs->binaries, NULL) ? 0 : ENOMEM;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.children = (const struct argp_child[]){
		{.argp = &filter_argp, .header = "Filters:", .group = 1}, {0}}};

const struct argp_child inputs_children[] = {
	{.argp = &argp, .header = "For every command:", .group = 1}, {0}};

void inputs_attach(struct argp_state *state, struct inputs *inputs, size_t wanted)
{
	inputs->wanted = wanted;
	state->child_inputs[0] = inputs;
}

const struct argp_child viewed_inputs_children[] = {
	{.argp = &argp, .header = "For every command:", .group = 1}, {.argp = &view_argp}, {0}};

void viewed_inputs_attach(struct argp_state *state, struct inputs *inputs, size_t wanted)
{
	inputs_attach(state, inputs, wanted);
	state->child_inputs[1] = &inputs->view;
}
