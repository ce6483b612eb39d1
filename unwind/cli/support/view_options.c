#include "unwind/cli/support/view_options.h"

#include <strings.h>

enum {
	OPTION_FRAMES = 0x1c0,
};

static const struct argp_option options[] = {
	{"frames", OPTION_FRAMES, "WHICH", 0,
	 "With an interpreter: mixed hides its machinery (the default for sums); all, runtime or "
	 "native",
	 0},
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

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct view_options *view = state->input;

	if (key != OPTION_FRAMES)
		return ARGP_ERR_UNKNOWN;
	view->frames = option_frames(state, argument);
	return 0;
}

const struct argp view_argp = {.options = options, .parser = parse_option};
