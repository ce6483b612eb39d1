#include "unwind/analysis/provenance.h"

#include "formats/base/buffer.h"

#define NOTE_LIMIT 100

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

static bool keep(struct profile *profile, const char **text)
{
	return !*text || (*text = strings_intern(&profile->strings, *text));
}

int provenance_add(struct profile *profile, struct unspool_input *input,
		   struct unspool_error *error)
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
	bool room = keep(profile, &source.name) && keep(profile, &source.command) &&
		    keep(profile, &source.host) && vector_push(&profile->sources, source);

	for (size_t i = 0; i < summary->warning_count; i++)
		room &= add_note(profile, summary->warnings[i]);
	for (size_t i = 0; i < summary->module_count; i++)
		room &= note_module(profile, summary->modules[i]);
	for (size_t i = 0; unspool_note(input, i); i++)
		room &= add_note(profile, unspool_note(input, i));
	return room ? 0 : fail_memory(error);
}
