#include "capture/triggers/list.h"

#include "capture/triggers/probes.h"

#include <stdio.h>
#include <strings.h>

static int parse_offcpu(struct trigger *trigger, char *text, const struct options *options,
			struct unspool_error *error)
{
	(void)text, (void)options, (void)error;
	trigger->unit = UNSPOOL_UNIT_BLOCKED_NS;
	trigger->weight = 0;
	return 0;
}

static const struct syntax {
	const char *word, *form;
	enum trigger_kind kind;
	unsigned least_colons, most_colons;
	trigger_parser *parse;
} syntaxes[] = {
	{"offcpu", "offcpu", TRIGGER_OFFCPU, 0, 0, parse_offcpu},
	{"signal", "signal[:NAME]", TRIGGER_SIGNAL, 0, 1, probe_signal},
	{"syscall", "syscall:NAME", TRIGGER_SYSCALL, 1, 1, probe_syscall},
	{"uprobe", "uprobe:PATH:SYMBOL", TRIGGER_UPROBE, 2, UINT_MAX, probe_function},
	{"usdt", "usdt:PATH:PROVIDER:NAME", TRIGGER_UPROBE, 3, UINT_MAX, probe_usdt},
	{"kprobe", "kprobe:FUNCTION", TRIGGER_KPROBE, 1, 1, probe_kernel_function},
	{"tracepoint", "tracepoint:GROUP:NAME", TRIGGER_TRACEPOINT, 2, 2, probe_tracepoint},
};

static bool has_form(const char *text, const struct syntax *syntax)
{
	unsigned colons = 0;

	for (const char *at = text; *at; at++)
		colons += *at == ':';
	return colons >= syntax->least_colons && colons <= syntax->most_colons &&
	       !ends_with(text, ":") && !starts_with(text + strlen(syntax->word), "::");
}

static int parse(struct trigger *trigger, const struct options *options,
		 struct unspool_error *error)
{
	AUTO_FREE char *text = strdup(trigger->name);
	size_t length = strcspn(trigger->name, ":");

	if (!text)
		return fail_memory(error);
	for (const struct syntax *syntax = syntaxes; syntax < syntaxes + ARRAY_SIZE(syntaxes);
	     syntax++) {
		if (length != strlen(syntax->word) || strncasecmp(text, syntax->word, length) != 0)
			continue;
		if (!has_form(text, syntax))
			return fail_usage(error, "-e takes %s, not '%s'", syntax->form, text);
		trigger->kind = syntax->kind;
		if (syntax->parse(trigger, text + length + !!text[length], options, error) < 0)
			return error_prefix(error, trigger->name);
		return 0;
	}
	return probe_counter(trigger, text, options, error);
}

/* The kernel's side has room for one trigger on each of these. */
static bool is_repeat(const struct trigger *a, const struct trigger *b)
{
	if (a->kind != b->kind)
		return false;
	if (a->kind == TRIGGER_PERF)
		return !strcasecmp(a->name, b->name);
	if (a->place)
		return !strcmp(a->name, b->name);
	return a->number == b->number && a->signals == b->signals;
}

static void trigger_free(struct trigger *trigger)
{
	free(trigger->place);
	free(trigger->sites.items);
	free(trigger->strays.items);
}

static int add(trigger_list *triggers, const char *name, const struct options *options,
	       struct unspool_error *error)
{
	if (triggers->count == WIRE_TRIGGER_LIMIT)
		return fail_usage(error, "at most %d events can be given", WIRE_TRIGGER_LIMIT);
	if (!vector_push(triggers, (struct trigger){.name = name, .weight = 1}))
		return fail_memory(error);

	struct trigger *trigger = &triggers->items[triggers->count - 1];

	TRY(parse(trigger, options, error));
	trigger->attr.sig_data = triggers->count - 1;
	if (!trigger->sites.count && !vector_push(&trigger->sites, (struct probe_site){0}))
		return fail_memory(error);
	for (const struct trigger *earlier = triggers->items; earlier < trigger; earlier++)
		if (is_repeat(earlier, trigger)) {
			trigger_free(&triggers->items[--triggers->count]);
			break;
		}
	return 0;
}

static bool has_argument(const trigger_list *triggers, unsigned number)
{
	vector_for_each (trigger, triggers)
		vector_for_each (site, &trigger->sites)
			if (site->wire.argument_count >= number)
				return true;
	return false;
}

int triggers_parse(trigger_list *triggers, const struct options *options,
		   struct unspool_error *error)
{
	vector_for_each (name, &options->events)
		TRY(add(triggers, *name, options, error));
	if (!triggers->count)
		TRY(add(triggers, "cpu", options, error));
	for (unsigned number = 1; number <= WIRE_ARGUMENT_LIMIT; number++)
		if (options->string_arguments & BIT(number - 1) && !has_argument(triggers, number))
			return fail_usage(
				error,
				"--string %u: no event has that argument; uprobes and kprobes "
				"have 12, system calls 6, and USDT probes their own",
				number);
	return 0;
}

void triggers_free(trigger_list *triggers)
{
	vector_for_each (trigger, triggers)
		trigger_free(trigger);
	free(triggers->items);
}

void triggers_add_caveats(const trigger_list *triggers, char *notice, size_t size)
{
	vector_for_each (trigger, triggers) {
		size_t used = strlen(notice);

		if (trigger->caveat)
			snprintf(notice + used, size - used, "%s%s: %s", used ? "; " : "",
				 trigger->name, trigger->caveat);
	}
}
