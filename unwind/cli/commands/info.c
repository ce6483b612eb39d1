#include "formats/base/arena.h"
#include "formats/base/file.h"
#include "formats/base/id.h"
#include "formats/recording/wait.h"
#include "unwind/cli/support/inputs.h"

#define OPTION_JSON 0x200
#define PROCESSES_SHOWN 20

/* A process under one name, or an event. */
struct tally {
	const char *name;
	uint32_t pid;
	uint64_t samples;
};

struct tallies {
	VECTOR(struct tally) list;
	struct table index;
};

struct info_command {
	struct inputs inputs;
	bool json;
	struct tallies processes, events;
	struct strings strings;
	uint64_t first_ns, last_ns;
	struct buffer out;
};

static const char *const state_names[] = {
	[UNSPOOL_MODULE_UNUSED] = "unused",
	[UNSPOOL_MODULE_FOUND] = "found",
	[UNSPOOL_MODULE_MISSING] = "missing",
	[UNSPOOL_MODULE_MISMATCH] = "mismatch",
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct info_command *command = state->input;

	(void)argument;
	if (key == ARGP_KEY_INIT)
		inputs_attach(state, &command->inputs, 1);
	else if (key == OPTION_JSON)
		command->json = true;

	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{"json", OPTION_JSON, NULL, 0, "Print one JSON object", 0}, {0}},
	.parser = parse_option,
	.args_doc = "INPUT",
	.doc = "Show what is in a recording, and where its modules are found.\vExample:\n"
	       "  unspool info app.spool --binaries build/",
	.children = inputs_children,
};

/* NULL if memory ran out. */
static struct tally *count_in(struct tallies *tallies, uint64_t key)
{
	uint64_t number = table_get_number(&tallies->index, key);

	if (!number) {
		number = tallies->list.count + 1;
		if (!vector_push(&tallies->list, (struct tally){0}) ||
		    !table_put_number(&tallies->index, key, number))
			return NULL;
	}
	tallies->list.items[number - 1].samples++;
	return &tallies->list.items[number - 1];
}

static bool count_sample(struct info_command *command, const struct unspool_stack *stack)
{
	const struct unspool_sample *sample = stack->sample;
	struct tally *process = count_in(&command->processes, sample->pid);
	struct tally *event = count_in(&command->events, hash_text(0, sample->event));

	if (!process || !event)
		return false;
	process->pid = sample->pid;
	if (!process->name || sample->tid == sample->pid)
		process->name = strings_intern(&command->strings, stack->comm ?: "");
	if (!event->name)
		event->name = strings_intern(&command->strings, sample->event ?: "");
	if (sample->time_ns)
		command->first_ns = MIN(command->first_ns ?: UINT64_MAX, sample_start_ns(sample));
	command->last_ns = MAX(command->last_ns, sample->time_ns);
	return process->name && event->name;
}

static int compare_tallies(const void *left, const void *right)
{
	const struct tally *a = left, *b = right;

	return COMPARE(b->samples, a->samples) ?: COMPARE(a->pid, b->pid);
}

static void json_string(struct buffer *out, const char *name, const char *value)
{
	if (value && *value) {
		buffer_printf(out, ",\"%s\":", name);
		text_add_json(out, value);
	}
}

static void json_tallies(struct buffer *out, const char *name, const struct tallies *tallies)
{
	buffer_printf(out, ",\"%s\":[", name);
	vector_for_each (tally, &tallies->list) {
		buffer_printf(out, "%s{\"samples\":%" PRIu64,
			      tally == tallies->list.items ? "" : ",", tally->samples);
		if (tally->pid)
			buffer_printf(out, ",\"pid\":%" PRIu32, tally->pid);
		json_string(out, "name", tally->name);
		buffer_add_char(out, '}');
	}
	buffer_add_char(out, ']');
}

static void json_module(struct buffer *out, const struct unspool_module *module)
{
	buffer_printf(out, "{\"status\":\"%s\"", state_names[module->state]);
	json_string(out, "path", module->path);
	json_string(out, module->id.is_hash ? "hash" : "build_id", id_text(&module->id).text);
	json_string(out, "found_at", module->found_at);
	json_string(out, "found_id", id_text(&module->found_id).text);
	json_string(out, "debug_file", module->debug_file);
	json_string(out, "problem", module->problem);
	buffer_add_char(out, '}');
}

static void write_json(struct info_command *command, const struct unspool_summary *summary)
{
	struct buffer *out = &command->out;

	buffer_printf(out, "{\"format\":\"%s\",\"arch\":\"%s\"", summary->format, summary->arch);
	if (summary->format_version)
		buffer_printf(out, ",\"version\":%" PRIu32, summary->format_version);
	if (summary->page_size)
		buffer_printf(out, ",\"page_size\":%" PRIu32, summary->page_size);
	json_string(out, "kernel", summary->kernel_release);
	json_string(out, "host", summary->host);
	json_string(out, "recorder", summary->recorder);
	buffer_printf(out,
		      ",\"samples\":%" PRIu64 ",\"lost\":%" PRIu64 ",\"lost_records\":%" PRIu64
		      ",\"skipped\":%" PRIu64 ",\"duration_ns\":%" PRIu64 ",\"damaged\":%s",
		      command->inputs.accepted, summary->lost, summary->lost_records,
		      summary->skipped, command->last_ns - command->first_ns,
		      summary->damaged ? "true" : "false");
	json_tallies(out, "events", &command->events);
	json_tallies(out, "processes", &command->processes);
	buffer_add_text(out, ",\"modules\":[");
	for (size_t i = 0; i < summary->module_count; i++) {
		buffer_add_text(out, i ? "," : "");
		json_module(out, summary->modules[i]);
	}
	buffer_add_text(out, "]}\n");
}

/* Ends the current line with a value, or does nothing if there is none. */
static void text_field(struct buffer *out, const char *label, const char *value)
{
	if (value) {
		buffer_add_text(out, label);
		text_add_plain(out, value, "");
		buffer_add_char(out, '\n');
	}
}

static void text_tallies(struct buffer *out, const char *name, const struct tallies *tallies,
			 size_t most)
{
	buffer_printf(out, "%s: %zu\n", name, tallies->list.count);
	for (size_t i = 0; i < MIN(tallies->list.count, most); i++) {
		const struct tally *tally = &tallies->list.items[i];

		buffer_printf(out, "  %8" PRIu64 " %-7s  ", tally->samples,
			      one_or_many(tally->samples, "sample", "samples"));
		if (tally->pid)
			buffer_printf(out, "%" PRIu32 " ", tally->pid);
		text_field(out, "", tally->name);
	}
	if (tallies->list.count > most)
		buffer_printf(out, "  and %zu more, which --json lists\n",
			      tallies->list.count - most);
}

static void text_module(struct buffer *out, const struct unspool_module *module)
{
	text_field(out, "  ", module->path);
	text_field(out, module->id.is_hash ? "    hash:     " : "    build ID: ",
		   module->id.size ? id_text(&module->id).text : "not recorded");
	if (module->state == UNSPOOL_MODULE_MISSING)
		buffer_add_text(out,
				"    missing:  give a copy with --binaries DIR or --symfs DIR\n");
	text_field(out, module->state == UNSPOOL_MODULE_FOUND ? "    found in: " : "    mismatch: ",
		   module->found_at);
	if (module->state == UNSPOOL_MODULE_MISMATCH)
		text_field(out, "    its ID:   ", id_text(&module->found_id).text);
	if (module->state == UNSPOOL_MODULE_FOUND)
		text_field(out, "    DWARF in: ", module->debug_file ?: "no file found");
	text_field(out, "    problem:  ", module->problem);
}

static void write_text(struct info_command *command, const struct unspool_summary *summary)
{
	struct buffer *out = &command->out;

	buffer_printf(out, "format:   %s", summary->format);
	if (summary->format_version)
		buffer_printf(out, ", version %" PRIu32, summary->format_version);
	text_field(out, "\narch:     ", summary->arch);
	text_field(out, "kernel:   ", summary->kernel_release);
	text_field(out, "host:     ", summary->host);
	text_field(out, "recorder: ", summary->recorder);
	buffer_printf(out, "duration: %.3f s\nsamples:  %" PRIu64 "\nlost:     %" PRIu64 "\n",
		      (double)(command->last_ns - command->first_ns) / NS_PER_SECOND,
		      command->inputs.accepted, summary->lost);
	if (summary->skipped)
		buffer_printf(out, "skipped:  %" PRIu64 "\n", summary->skipped);
	text_tallies(out, "events", &command->events, SIZE_MAX);
	text_tallies(out, "processes", &command->processes, PROCESSES_SHOWN);
	buffer_printf(out, "modules: %zu\n", summary->module_count);
	for (size_t i = 0; i < summary->module_count; i++)
		text_module(out, summary->modules[i]);
}

static int run(struct info_command *command, struct unspool_error *error)
{
	CLEANUP(input_close) struct unspool_input *input = NULL;
	const struct unspool_stack *stack;
	int status;

	command->inputs.options.flags |= UNSPOOL_NO_FRAMES;
	TRY(inputs_open(&command->inputs, command->inputs.paths.items[0], &input, error));
	while ((status = inputs_next(&command->inputs, input, &stack, error)) > 0)
		if (!count_sample(command, stack))
			return fail_memory(error);
	TRY(status);
	TRY(unspool_find_modules(input, error));
	vector_sort(&command->processes.list, compare_tallies);

	const struct unspool_summary *summary = unspool_summarize(input);

	(command->json ? write_json : write_text)(command, summary);
	if (command->out.failed)
		return fail_memory(error);
	TRY(file_write(STDOUT_FILENO, "standard output", command->out.data, command->out.size,
		       error));
	summary_print_warnings(summary);
	command->inputs.damaged = summary->damaged;
	return 0;
}

static void tallies_free(struct tallies *tallies)
{
	free(tallies->list.items);
	table_free(&tallies->index);
}

int command_info(int argc, char **argv)
{
	struct info_command command = {0};
	struct unspool_error error;
	int status = argp_parse(&argp, argc, argv, 0, NULL, &command) ? fail_memory(&error)
								      : run(&command, &error);

	tallies_free(&command.processes);
	tallies_free(&command.events);
	strings_free(&command.strings);
	buffer_free(&command.out);
	return inputs_finish(&command.inputs, status, &error);
}
