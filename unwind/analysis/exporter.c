#include "unwind/analysis/exporter.h"

#include "formats/base/buffer.h"

#define NOTE_LIMIT 100

int exporter_begin(struct exporter *exporter, struct unspool_error *error)
{
	exporter->profile.has_labels = exporter->sink.format->shows_threads;
	return sink_begin(&exporter->sink, error);
}

struct asking {
	struct exporter *exporter;
	const struct unspool_stack *stack;
	const size_t *origins; /* NULL if all frames are shown */
	int status;
	struct unspool_error *error;
};

static size_t count_of(struct asking *asking, int result)
{
	asking->status = MIN(asking->status, result);
	return (size_t)MAX(result, 0);
}

static struct frame_contents ask_for_contents(void *context, size_t shown)
{
	struct asking *asking = context;
	const struct exporter *exporter = asking->exporter;
	size_t frame = asking->origins ? asking->origins[shown] : shown;
	struct frame_contents contents = {0};

	if (exporter->shows_variables)
		contents.variable_count =
			count_of(asking, unspool_variables(asking->stack, frame,
							   &contents.variables, asking->error));
	if (exporter->shows_registers)
		contents.register_count = count_of(
			asking, unspool_frame_registers(asking->stack, frame, &contents.registers,
							asking->error));
	return contents;
}

static int add_single(struct exporter *exporter, const struct unspool_stack *stack,
		      struct unspool_error *error)
{
	struct asking asking = {exporter, stack,
				exporter->view.has_origins ? exporter->view.origins.items : NULL, 0,
				error};
	struct stack_extras *extras = &exporter->sink.extras;

	extras->contents =
		exporter->shows_variables || exporter->shows_registers ? ask_for_contents : NULL;
	extras->context = &asking;

	int status = sink_add(&exporter->sink, stack, error);

	extras->context = NULL;
	return status ?: asking.status;
}

int exporter_add(struct exporter *exporter, const struct unspool_stack *stack,
		 struct unspool_error *error)
{
	const struct sink_format *format = exporter->sink.format;

	view_weigh(&exporter->view, &stack);
	if (format->add) {
		TRY(view_choose_frames(&exporter->view, format->is_graph, &stack, error));
		return add_single(exporter, stack, error);
	}

	const int node = view_find_node(&exporter->view, &exporter->profile, stack, error);

	TRY(node);

	const int entry = profile_add(&exporter->profile, (uint32_t)node, stack, 1,
				      stack->sample->weight, error);

	TRY(entry);
	if (format->shows_times && !timeline_add(&exporter->timeline, entry, stack->sample))
		return fail_memory(error);
	return 0;
}

static bool add_note(struct profile *profile, const char *text)
{
	const char *note = text ? strings_intern(&profile->strings, text) : NULL;

	vector_for_each (known, &profile->notes)
		if (*known == note)
			return true;
	return note && (profile->notes.count == NOTE_LIMIT || vector_push(&profile->notes, note));
}

static bool note_module(struct profile *profile, const struct unspool_module *module)
{
	CLEANUP(buffer_free) struct buffer note = {0};

	if (module->state <= UNSPOOL_MODULE_FOUND)
		return true;
	buffer_printf(&note, "%s %s; give the recorded build with --binaries DIR", module->path,
		      module->state == UNSPOOL_MODULE_MISSING ? "is missing"
							      : "is of another build");
	return add_note(profile, buffer_text(&note));
}

int add_source(struct profile *profile, struct unspool_input *input, struct unspool_error *error)
{
	const struct unspool_summary *summary = unspool_summarize(input);
	struct profile_source source = {
		.name = summary->name,
		.command = unspool_command(input),
		.host = summary->host,
		.samples = summary->samples,
		.lost = summary->lost,
		.lost_records = summary->lost_records,
		.skipped = summary->skipped,
	};
	bool room = profile_keep(profile, &source.name) && profile_keep(profile, &source.command) &&
		    profile_keep(profile, &source.host) && vector_push(&profile->sources, source);

	for (size_t i = 0; i < summary->warning_count; i++)
		room &= add_note(profile, summary->warnings[i]);
	for (size_t i = 0; i < summary->module_count; i++)
		room &= note_module(profile, summary->modules[i]);
	for (size_t i = 0; unspool_note(input, i); i++)
		room &= add_note(profile, unspool_note(input, i));
	return room ? 0 : fail_memory(error);
}

int exporter_end_input(struct exporter *exporter, struct unspool_input *input,
		       struct unspool_error *error)
{
	return exporter->sink.format->shows_sources ? add_source(&exporter->profile, input, error)
						    : 0;
}

int exporter_finish(struct exporter *exporter, struct unspool_error *error)
{
	const struct sums sums = {.profile = &exporter->profile, .timeline = &exporter->timeline};

	return sink_finish(&exporter->sink, &sums, error);
}

void exporter_free(struct exporter *exporter)
{
	sink_free(&exporter->sink);
	view_free(&exporter->view);
	profile_free(&exporter->profile);
	timeline_free(&exporter->timeline);
}
