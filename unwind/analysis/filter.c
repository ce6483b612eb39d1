#include "unwind/analysis/filter.h"

#include "formats/recording/names.h"
#include "formats/recording/wait.h"
#include "unwind/cli/support/inputs.h"

#include <ctype.h>
#include <fnmatch.h>

#define VERDICT_LIMIT (1 << 20)
#define COMM_LENGTH 15 /* the kernel cuts names there */

enum {
	OPTION_PID = 0x180,
	OPTION_TID,
	OPTION_COMM,
	OPTION_EVENT,
	OPTION_TIME,
	OPTION_FUNCTION,
	OPTION_STOP,
};

static const struct argp_option options[] = {
	{"pid", OPTION_PID, "LIST", 0, "Only these processes, as in 12,34", 0},
	{"tid", OPTION_TID, "LIST", 0, "Only these threads", 0},
	{"comm", OPTION_COMM, "NAME", 0, "Only threads of this name, which may have wildcards", 0},
	{"event", OPTION_EVENT, "NAME", 0, "Only this event, likewise", 0},
	{"time", OPTION_TIME, "FROM-TO", 0,
	 "Only these seconds since the first sample, as in 1.5-3, 2- or -0.5", 0},
	{"function", OPTION_FUNCTION, "REGEX", 0, "Only stacks with a function that matches", 0},
	{"stop", OPTION_STOP, "LIST", 0, "Only these stop reasons; `unfinished' is all but root",
	 0},
	{0},
};

static error_t parse_ids(struct filter *filter, int key, char *list, struct argp_state *state)
{
	typeof(filter->pids) *ids = key == OPTION_PID ? &filter->pids : &filter->tids;

	for (const char *item; (item = strtok_r(list, ", \t\r\n", &list));) {
		uint64_t id = option_number(state, key == OPTION_PID ? "--pid" : "--tid", item,
					    UINT32_MAX);

		if (!vector_push(ids, id))
			return ENOMEM;
	}
	if (!ids->count)
		argp_error(state, "--pid and --tid take numbers, as in 12,34");
	return 0;
}

/* An empty time leaves *ns as it is. */
static bool parse_seconds(const char *text, uint64_t *ns)
{
	char *unit;
	double seconds = strtod(text, &unit);

	if (!text[strspn(text, " ")])
		return true;
	unit += strspn(unit, " ");
	if (starts_with(unit, "ms"))
		seconds /= 1000;
	unit += starts_with(unit, "ms") ? 2 : *unit == 's';
	if (unit == text || unit[strspn(unit, " ")] || !(seconds >= 0 && seconds < 1e10))
		return false;
	*ns = (uint64_t)(seconds * NS_PER_SECOND + 0.5);
	return true;
}

static void parse_time(struct filter *filter, char *range, struct argp_state *state)
{
	const char *from = strsep(&range, "-,");

	filter->has_from = from[strspn(from, " ")];
	filter->from_ns = 0;
	filter->until_ns = UINT64_MAX;
	if (!range || !parse_seconds(from, &filter->from_ns) ||
	    !parse_seconds(range, &filter->until_ns) || filter->until_ns <= filter->from_ns)
		argp_error(state, "--time takes seconds since the first sample, the earlier first, "
				  "as in 1.5-3, 2- or -0.5");
}

/* Such as "operator[]", "main.(*T).run" and "parse(int", which are no regular expressions. */
static bool could_be_name(const char *text)
{
	return strpbrk(text, "([") && (isalpha((unsigned char)*text) || strchr("_:~", *text) ||
				       (*text == '(' && strchr(text, ')')));
}

static error_t parse_function(struct filter *filter, const char *text, struct argp_state *state)
{
	if (!vector_push(&filter->function_texts, text))
		return ENOMEM;

	regex_t *pattern = malloc(sizeof(*pattern));
	int problem = pattern && vector_reserve(&filter->functions, filter->functions.count + 1)
			      ? regcomp(pattern, text, REG_EXTENDED | REG_NOSUB)
			      : REG_ESPACE;
	char reason[128];

	if (!problem) {
		filter->functions.items[filter->functions.count++] = pattern;
		return 0;
	}
	regerror(problem, NULL, reason, sizeof(reason));
	free(pattern);
	if (problem != REG_ESPACE && could_be_name(text))
		return 0;
	if (problem != REG_ESPACE)
		argp_error(state, "--function takes a regular expression, but in '%s': %s", text,
			   reason);
	return ENOMEM;
}

static void parse_stops(struct filter *filter, char *list, struct argp_state *state)
{
	for (char *dash = list; (dash = strchr(dash, '-'));)
		*dash = '_';
	for (const char *name; (name = strtok_r(list, ", \t\r\n", &list));) {
		uint32_t stops =
			strcasecmp(name, "unfinished") == 0 ? ~(uint32_t)BIT(UNSPOOL_STOP_ROOT) : 0;

		for (int stop = 0; stop < UNSPOOL_STOP_COUNT; stop++)
			stops |= (uint32_t)(strcasecmp(name, stop_name(stop)) == 0) << stop;
		if (!stops)
			argp_error(state,
				   "'%s' is no stop reason; use root, unfinished, stack_cut or "
				   "another from unspool(1)",
				   name);
		filter->stops |= stops;
	}
	if (!filter->stops)
		argp_error(state, "--stop takes stop reasons, as in stack_cut,no_rule");
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct filter *filter = state->input;

	if (key >= OPTION_PID && key <= OPTION_STOP) {
		filter->is_set = true;
		filter->stamp = hash_text(hash_mix(filter->stamp, (uint64_t)key), argument);
	}
	switch (key) {
	case OPTION_PID:
	case OPTION_TID:
		return parse_ids(filter, key, argument, state);
	case OPTION_COMM:
		return vector_push(&filter->comms, argument) ? 0 : ENOMEM;
	case OPTION_EVENT:
		return vector_push(&filter->events, argument) ? 0 : ENOMEM;
	case OPTION_TIME:
		parse_time(filter, argument, state);
		return 0;
	case OPTION_FUNCTION:
		return parse_function(filter, argument, state);
	case OPTION_STOP:
		parse_stops(filter, argument, state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp filter_argp = {.options = options, .parser = parse_option};

static bool has_id(const uint64_t *ids, size_t count, uint64_t id)
{
	for (size_t i = 0; i < count; i++)
		if (ids[i] == id)
			return true;
	return !count;
}

/* A name such as "[kworker]" must be found as it is typed, too. */
static bool has_name(const char *const *patterns, size_t count, const char *name, size_t longest)
{
	for (size_t i = 0; name && i < count; i++)
		if (strncmp(patterns[i], name, longest) == 0 || fnmatch(patterns[i], name, 0) == 0)
			return true;
	return !count;
}

static bool frame_matches(struct filter *filter, const struct unspool_frame *frame)
{
	uint64_t verdict = table_get_number(&filter->verdicts, frame->key);
	bool matches = false;

	if (verdict || !frame->function)
		return verdict > 1;
	vector_for_each (text, &filter->function_texts)
		matches = matches || strstr(frame->function, *text);
	vector_for_each (pattern, &filter->functions)
		matches = matches || regexec(*pattern, frame->function, 0, NULL, 0) == 0;
	if (filter->verdicts.count == VERDICT_LIMIT)
		table_free(&filter->verdicts);
	/* Without memory it is just worked out again. */
	table_put_number(&filter->verdicts, frame->key, 1 + matches);
	return matches;
}

static bool has_function(struct filter *filter, const struct unspool_stack *stack)
{
	for (size_t i = 0; filter->function_texts.count && i < stack->frame_count; i++)
		if (frame_matches(filter, &stack->frames[i]))
			return true;
	return !filter->function_texts.count;
}

static void follow_time(struct filter *filter, const struct unspool_stack *stack)
{
	uint64_t start_ns = sample_start_ns(stack->sample);

	if (stack->index == 0)
		filter->origin_ns = filter->untimed = 0;
	if (!filter->origin_ns)
		filter->origin_ns = filter->earliest_ns = start_ns;
	if (start_ns)
		filter->earliest_ns = MIN(filter->earliest_ns, start_ns);
	else
		filter->untimed++;
}

/* The nanoseconds of a wait that lie in the window, and in *end_ns where they end. */
static uint64_t overlap(const struct filter *filter, const struct unspool_sample *wait,
			uint64_t *end_ns)
{
	uint64_t from_ns = add_saturating(filter->origin_ns, filter->from_ns);

	*end_ns = MIN(wait->time_ns, add_saturating(filter->origin_ns, filter->until_ns));

	uint64_t part = wait->weight - MIN(wait->weight, wait->time_ns - *end_ns);

	return filter->has_from ? MIN(part, *end_ns - MIN(*end_ns, from_ns)) : part;
}

static bool is_in_window(const struct filter *filter, const struct unspool_sample *sample)
{
	uint64_t elapsed = sample->time_ns - MIN(sample->time_ns, filter->origin_ns), end_ns;

	if (sample_lasts(sample))
		return overlap(filter, sample, &end_ns) > 0;
	return elapsed >= filter->from_ns && elapsed < filter->until_ns;
}

static bool accepts(struct filter *filter, const struct unspool_stack *stack)
{
	const struct unspool_sample *sample = stack->sample;

	if (!filter->is_set)
		return true;
	follow_time(filter, stack);
	return (!filter->until_ns || is_in_window(filter, sample)) &&
	       has_id(filter->pids.items, filter->pids.count, sample->pid) &&
	       has_id(filter->tids.items, filter->tids.count, sample->tid) &&
	       has_name(filter->comms.items, filter->comms.count, stack->comm, COMM_LENGTH) &&
	       has_name(filter->events.items, filter->events.count, sample->event, SIZE_MAX) &&
	       (!filter->stops || (filter->stops & BIT(stack->stop))) &&
	       has_function(filter, stack);
}

static const struct unspool_stack *clip(struct filter *filter, const struct unspool_stack *stack)
{
	struct unspool_sample *part = &filter->clipped_sample;

	if (!filter->until_ns || !sample_lasts(stack->sample))
		return stack;
	*part = *stack->sample;
	part->weight = overlap(filter, stack->sample, &part->time_ns);
	filter->clipped_stack = *stack;
	filter->clipped_stack.sample = part;
	return &filter->clipped_stack;
}

const struct unspool_stack *filter_pass(struct filter *filter, const struct unspool_stack *stack)
{
	return accepts(filter, stack) ? clip(filter, stack) : NULL;
}

void filter_print_notes(const struct filter *filter)
{
	uint64_t before_ns = filter->origin_ns - filter->earliest_ns;

	if (filter->until_ns && filter->untimed)
		text_print_line(stderr, "  %" PRIu64 " %s no time, which --time takes as 0",
				filter->untimed,
				one_or_many(filter->untimed, "sample has", "samples have"));
	if (filter->until_ns && before_ns >= NS_PER_MS)
		text_print_line(stderr,
				"  a wait began %.3f s before the first sample, from which --time "
				"counts; only a range without a start includes that part",
				(double)before_ns / NS_PER_SECOND);
}

void filter_free(struct filter *filter)
{
	vector_for_each (pattern, &filter->functions) {
		regfree(*pattern);
		free(*pattern);
	}
	free(filter->functions.items);
	free(filter->function_texts.items);
	free(filter->pids.items);
	free(filter->tids.items);
	free(filter->comms.items);
	free(filter->events.items);
	table_free(&filter->verdicts);
}
