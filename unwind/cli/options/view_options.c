#include "unwind/cli/options/view_options.h"

#include "unwind/cli/options/values.h"

#include <strings.h>

enum {
	OPTION_FRAMES = 0x1c0,
	OPTION_NO_KERNEL,
	OPTION_HIDE,
	OPTION_WEIGHT,
};

static const struct argp_option options[] = {
	{"frames", OPTION_FRAMES, "WHICH", 0,
	 "With an interpreter: mixed hides its machinery (the default for sums); all, runtime or "
	 "native",
	 0},
	{"no-kernel", OPTION_NO_KERNEL, NULL, 0, "Leave out the kernel's frames", 0},
	{"hide", OPTION_HIDE, "REGEX", 0, "Leave out the frames of functions that match", 0},
	{"weight", OPTION_WEIGHT, "WHAT", 0, "Count each call by its duration, or by arg:N", 0},
	{0},
};

static enum view_frames option_frames(struct argp_state *state, const char *name)
{
	static const char *const names[] = {[VIEW_MIXED] = "mixed",
					    [VIEW_ALL] = "all",
					    [VIEW_RUNTIME] = "runtime",
					    [VIEW_NATIVE] = "native"};

	for (size_t i = VIEW_MIXED; i < ARRAY_SIZE(names); i++)
		if (strcasecmp(name, names[i]) == 0)
			return i;
	argp_error(state, "--frames takes mixed, all, runtime or native, not '%s'", name);
	return VIEW_DEFAULT;
}

static void parse_weight(struct view_options *view, const char *text, struct argp_state *state)
{
	view->argument = option_argument_number(state, "arg", text);
	view->weight = view->argument ? VIEW_ARGUMENT : VIEW_DURATION;
	if (!view->argument && strcasecmp(text, "duration") != 0)
		argp_error(state, "--weight takes duration or arg:N, not '%s'", text);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct view_options *view = state->input;

	if (key >= OPTION_NO_KERNEL && key <= OPTION_WEIGHT)
		view->stamp = hash_text(hash_mix(view->stamp, (uint64_t)key), argument);
	switch (key) {
	case OPTION_FRAMES:
		view->frames = option_frames(state, argument);
		return 0;
	case OPTION_NO_KERNEL:
		view->no_kernel = true;
		return 0;
	case OPTION_HIDE:
		return option_pattern(state, "--hide", argument, &view->hidden);
	case OPTION_WEIGHT:
		parse_weight(view, argument, state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp view_argp = {.options = options, .parser = parse_option};
