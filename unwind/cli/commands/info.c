#include "formats/base/arena.h"
#include "formats/base/buffer.h"
#include "formats/base/date.h"
#include "formats/base/file.h"
#include "formats/base/id.h"
#include "formats/base/json.h"
#include "formats/base/output.h"
#include "formats/base/vector.h"
#include "formats/recording/command.h"
#include "formats/recording/names.h"
#include "unwind/cli/commands/commands.h"
#include "unwind/cli/console/summary.h"
#include "unwind/cli/options/input_options.h"
#include "unwind/unspool.h"

#define OPTION_JSON 0x200
#define PROCESSES_SHOWN 20
#define LIST_LIMIT 256 /* bytes, after which no more texts are listed */

/* The summaries of several inputs as one, which outlives them. */
struct joint_summary {
	/* Without warnings or stops. Where texts differ they are all listed, and numbers are 0. */
	struct unspool_summary summary;
	size_t input_count;

	VECTOR(struct unspool_module *) modules;
	struct table seen; /* by hash: a module, or any pointer for a text that is listed */
	struct strings strings;
	struct arena arena;
};

/* A process under one name, or an event. */
struct share {
	const char *name;
	uint32_t pid;
	uint64_t samples;
};

typedef VECTOR(struct share) shares;

struct info_command {
	struct inputs inputs;
	bool json;
	struct profile profile; /* by process, without frames */
	shares processes, events;
	struct joint_summary joint;
	uint64_t samples; /* that pass the filters */
	struct buffer out;
	struct buffer recorded;	      /* the command line of the first input that has one */
	struct unspool_ending ending; /* of the last that has one */
};

static const char *const state_names[] = {
	[UNSPOOL_MODULE_UNUSED] = "unused",
	[UNSPOOL_MODULE_FOUND] = "found",
	[UNSPOOL_MODULE_MISSING] = "missing",
	[UNSPOOL_MODULE_MISMATCH] = "mismatch",
};

static const struct {
	const char *word, *phrase;
} send_reasons[] = {
	[UNSPOOL_SENT_FOR_DURATION] = {"duration", "when the time of -d was up"},
	[UNSPOOL_SENT_FOR_SIGNAL] = {"signal", "on getting a signal itself"},
	[UNSPOOL_SENT_FOR_CGROUP] = {"cgroup", "when the cgroup was removed"},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct info_command *command = state->input;

	(void)argument;
	if (key == ARGP_KEY_INIT)
		inputs_attach(state, &command->inputs, 0);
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
	.args_doc = "INPUT...",
	.doc = "Show what is in a recording or its pieces, and where its modules are "
	       "found.\vExample:\n"
	       "  unspool info app.spool --binaries build/",
	.children = inputs_children,
};

static bool keep(struct joint_summary *joint, const char **text)
{
	if (!*text)
		return true;
	*text = strings_intern(&joint->strings, *text);
	return *text;
}

static bool list_text(struct joint_summary *joint, const char **list, const char *text)
{
	CLEANUP(buffer_free) struct buffer longer = {0};
	uint64_t key = hash_text((uintptr_t)list, text);

	if (!text || table_get(&joint->seen, key) || (*list && strlen(*list) > LIST_LIMIT))
		return true;
	buffer_printf(&longer, "%s%s%s", *list ?: "", *list ? ", " : "", text);
	*list = buffer_text(&longer);
	return *list && keep(joint, list) && table_put(&joint->seen, key, joint);
}

/* A module counts as found only if every input that maps it finds it. */
static bool add_module(struct joint_summary *joint, const struct unspool_module *module)
{
	uint64_t key = hash_text(id_hash(&module->id), module->path);
	struct unspool_module *kept = joint->input_count ? table_get(&joint->seen, key) : NULL;

	if (kept && module->state <= kept->state)
		return true;
	if (!kept) {
		kept = arena_alloc(&joint->arena, sizeof(*kept));
		if (!kept || !vector_push(&joint->modules, kept) ||
		    !table_put(&joint->seen, key, kept))
			return false;
	}
	*kept = *module;
	return keep(joint, &kept->path) && keep(joint, &kept->found_at) &&
	       keep(joint, &kept->debug_file) && keep(joint, &kept->debug_link) &&
	       keep(joint, &kept->problem);
}

static void share_number(const struct joint_summary *joint, uint32_t *shared, uint32_t number)
{
	*shared = !joint->input_count || *shared == number ? number : 0;
}

static bool joint_summary_add(struct joint_summary *joint, const struct unspool_summary *summary)
{
	struct unspool_summary *all = &joint->summary;

	for (size_t i = 0; i < summary->module_count; i++)
		if (!add_module(joint, summary->modules[i]))
			return false;
	all->modules = (const struct unspool_module *const *)joint->modules.items;
	all->module_count = joint->modules.count;
	all->samples += summary->samples;
	all->lost = add_saturating(all->lost, summary->lost);
	all->lost_records = add_saturating(all->lost_records, summary->lost_records);
	all->skipped = add_saturating(all->skipped, summary->skipped);
	all->damaged |= summary->damaged;
	share_number(joint, &all->format_version, summary->format_version);
	share_number(joint, &all->page_size, summary->page_size);
	joint->input_count++;
	return list_text(joint, &all->format, summary->format) &&
	       list_text(joint, &all->arch, summary->arch) &&
	       list_text(joint, &all->kernel_release, summary->kernel_release) &&
	       list_text(joint, &all->host, summary->host) &&
	       list_text(joint, &all->recorder, summary->recorder);
}

static void joint_summary_free(struct joint_summary *joint)
{
	free(joint->modules.items);
	table_free(&joint->seen);
	strings_free(&joint->strings);
	arena_free(&joint->arena);
}

static void json_entries(struct json *json, const char *name, const shares *entries)
{
	json_open(json, name, '[');
	vector_for_each (entry, entries) {
		json_open(json, NULL, '{');
		json_number(json, "samples", entry->samples);
		if (entry->pid)
			json_number(json, "pid", entry->pid);
		json_known_text(json, "name", entry->name);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void json_module(struct json *json, const struct unspool_module *module)
{
	json_open(json, NULL, '{');
	json_word(json, "status", state_names[module->state]);
	json_known_text(json, "path", module->path);
	json_known_text(json, module->id.is_hash ? "hash" : "build_id", id_text(&module->id).text);
	json_known_text(json, "found_at", module->found_at);
	json_known_text(json, "found_id", id_text(&module->found_id).text);
	json_known_text(json, "debug_file", module->debug_file);
	json_known_text(json, "problem", module->problem);
	json_close(json, '}');
}

static void json_ending(struct json *json, const struct unspool_ending *ending)
{
	static const char *const states[] = {[UNSPOOL_COMMAND_RUNNING] = "running",
					     [UNSPOOL_COMMAND_EXITED] = "exited",
					     [UNSPOOL_COMMAND_KILLED] = "killed"};

	if (!ending->state)
		return;
	json_open(json, "ending", '{');
	json_word(json, "state", states[ending->state]);
	if (ending->state == UNSPOOL_COMMAND_EXITED)
		json_number(json, "exit_status", (uint64_t)ending->code);
	if (ending->state == UNSPOOL_COMMAND_KILLED)
		json_word(json, "signal", signal_name(ending->code).text);
	if (ending->reason) {
		json_word(json, "sent", signal_name(ending->sent_signal).text);
		json_word(json, "sent_for", send_reasons[ending->reason].word);
	}
	json_close(json, '}');
}

/* Pieces from either side of a restart have clocks that can't be compared. */
static uint64_t duration_ns(const struct info_command *command)
{
	const struct profile *profile = &command->profile;

	return command->joint.input_count > 1 && profile->first_date_ns
		       ? profile->last_date_ns - profile->first_date_ns
		       : profile->last_time_ns - profile->first_time_ns;
}

static void write_json(struct info_command *command, const struct unspool_summary *summary)
{
	struct json json = {.out = &command->out};

	json_open(&json, NULL, '{');
	json_word(&json, "format", summary->format);
	json_word(&json, "arch", summary->arch);
	if (summary->format_version)
		json_number(&json, "version", summary->format_version);
	if (summary->page_size)
		json_number(&json, "page_size", summary->page_size);
	json_known_text(&json, "kernel", summary->kernel_release);
	json_known_text(&json, "host", summary->host);
	json_known_text(&json, "recorder", summary->recorder);
	json_known_text(&json, "command", buffer_text(&command->recorded));
	json_ending(&json, &command->ending);
	json_number(&json, "samples", command->samples);
	json_number(&json, "lost", summary->lost);
	json_number(&json, "lost_records", summary->lost_records);
	json_number(&json, "skipped", summary->skipped);
	json_number(&json, "duration_ns", duration_ns(command));
	if (command->profile.first_date_ns) {
		json_word(&json, "start", date_text(command->profile.first_date_ns, 9).text);
		json_word(&json, "end", date_text(command->profile.last_date_ns, 9).text);
	}
	if (command->joint.input_count > 1)
		json_number(&json, "pieces", command->joint.input_count);
	json_bool(&json, "damaged", summary->damaged);
	json_entries(&json, "events", &command->events);
	json_entries(&json, "processes", &command->processes);
	json_open(&json, "modules", '[');
	for (size_t i = 0; i < summary->module_count; i++)
		json_module(&json, summary->modules[i]);
	json_close(&json, ']');
	json_end(&json);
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

static void text_entries(struct buffer *out, const char *name, const shares *entries, size_t most)
{
	buffer_printf(out, "%s: %zu\n", name, entries->count);
	for (size_t i = 0; i < MIN(entries->count, most); i++) {
		const struct share *entry = &entries->items[i];

		buffer_printf(out, "  %8" PRIu64 " %-7s  ", entry->samples,
			      one_or_many(entry->samples, "sample", "samples"));
		if (entry->pid)
			buffer_printf(out, "%" PRIu32 " ", entry->pid);
		text_field(out, "", entry->name);
	}
	if (entries->count > most)
		buffer_printf(out, "  and %zu more, which --json lists\n", entries->count - most);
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

static void text_ending(struct buffer *out, const struct unspool_ending *ending)
{
	if (!ending->state)
		return;
	buffer_add_text(out, "ending:   ");
	if (ending->state == UNSPOOL_COMMAND_EXITED)
		buffer_printf(out, "exit status %d", ending->code);
	else if (ending->state == UNSPOOL_COMMAND_KILLED)
		buffer_printf(out, "killed by %s", signal_name(ending->code).text);
	else
		buffer_add_text(out, "still running");
	if (ending->reason)
		buffer_printf(out, "; the recorder sent it %s %s",
			      signal_name(ending->sent_signal).text,
			      send_reasons[ending->reason].phrase);
	buffer_add_char(out, '\n');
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
	text_field(out,
		   "command:  ", command->recorded.size ? buffer_text(&command->recorded) : NULL);
	text_ending(out, &command->ending);
	if (command->joint.input_count > 1)
		buffer_printf(out, "pieces:   %zu\n", command->joint.input_count);
	if (command->profile.first_date_ns)
		buffer_printf(out, "start:    %s\nend:      %s\n",
			      date_text(command->profile.first_date_ns, 3).text,
			      date_text(command->profile.last_date_ns, 3).text);
	buffer_printf(out, "duration: %.3f s\nsamples:  %" PRIu64 "\nlost:     %" PRIu64 "\n",
		      (double)duration_ns(command) / NS_PER_SECOND, command->samples,
		      summary->lost);
	if (summary->skipped)
		buffer_printf(out, "skipped:  %" PRIu64 "\n", summary->skipped);
	text_entries(out, "events", &command->events, SIZE_MAX);
	text_entries(out, "processes", &command->processes, PROCESSES_SHOWN);
	buffer_printf(out, "modules: %zu\n", summary->module_count);
	for (size_t i = 0; i < summary->module_count; i++)
		text_module(out, summary->modules[i]);
}

/* A process goes by the last name of its main thread, or else by that of its first sample. */
static int count(struct info_command *command, const struct unspool_stack *stack,
		 struct unspool_error *error)
{
	struct profile *profile = &command->profile;
	const int index = profile_add(profile, CALL_TREE_ROOT, stack, 1, 0, error);

	TRY(index);

	const struct profile_entry *entry = &profile->entries.items[index];

	if (!vector_cover(&command->processes, entry->group) ||
	    !vector_cover(&command->events, entry->event))
		return fail_memory(error);

	struct share *process = &command->processes.items[entry->group];
	const char *name = stack->comm ?: "";

	command->events.items[entry->event].name = profile->events.items[entry->event].name;
	command->events.items[entry->event].samples++;
	process->pid = stack->sample->pid;
	process->samples++;
	if (process->name && (stack->sample->tid != process->pid || !strcmp(process->name, name)))
		return 0;
	process->name = name;
	return profile_keep(profile, &process->name) ? 0 : fail_memory(error);
}

static int compare_shares(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	return COMPARE(b->samples, a->samples) ?: COMPARE(a->pid, b->pid);
}

static int survey(struct info_command *command, const char *path, struct unspool_error *error)
{
	CLEANUP(input_close) struct unspool_input *input = NULL;
	const struct unspool_stack *stack;
	int status;

	TRY(inputs_open(&command->inputs, path, &input, error));
	while ((status = inputs_next(&command->inputs, input, &stack, error)) > 0)
		TRY(count(command, stack, error));
	TRY(status);
	TRY(unspool_find_modules(input, error));
	command->samples += command->inputs.accepted;

	const struct unspool_summary *summary = unspool_summarize(input);

	summary_print_warnings(summary);
	if (!command->recorded.size)
		buffer_add_text(&command->recorded, unspool_command(input) ?: "");
	if (summary->ending.state)
		command->ending = summary->ending;
	return joint_summary_add(&command->joint, summary) ? 0 : fail_memory(error);
}

static int run(struct info_command *command, struct unspool_error *error)
{
	CLEANUP(output_close) struct output output = {0};

	command->inputs.options.flags |= UNSPOOL_NO_FRAMES | UNSPOOL_LAZY_FRAMES;
	command->inputs.filter.reads_all = true;
	if (!call_tree_start(&command->profile.tree))
		return fail_memory(error);
	TRY(inputs_expand_folders(&command->inputs, error));
	vector_for_each (path, &command->inputs.paths)
		TRY(survey(command, *path, error));
	vector_sort(&command->processes, compare_shares);
	(command->json ? write_json : write_text)(command, &command->joint.summary);
	if (command->out.failed)
		return fail_memory(error);
	command->inputs.damaged = command->joint.summary.damaged;
	TRY(output_open(&output, NULL, OUTPUT_SHARED, error));
	if (command_has_arguments(buffer_text(&command->recorded) ?: ""))
		output_keep_private(&output);
	return file_write(output.fd, output.name, command->out.data, command->out.size, error);
}

int command_info(int argc, char **argv)
{
	struct info_command command = {.profile.by.key = KEY_PROCESS};
	struct unspool_error error;
	int status = argp_parse(&argp, argc, argv, 0, NULL, &command) ? fail_memory(&error)
								      : run(&command, &error);

	profile_free(&command.profile);
	free(command.processes.items);
	free(command.events.items);
	joint_summary_free(&command.joint);
	buffer_free(&command.out);
	buffer_free(&command.recorded);
	return inputs_finish(&command.inputs, status, &error);
}
