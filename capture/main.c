/* unspool-record: its messages and its exit status. */
#include "capture/recorder.h"
#include "formats/base/text.h"

#include <inttypes.h>

#define EXIT_RECORDER_FAILED 125
#define say(...) text_print_line(stderr, "unspool-record: " __VA_ARGS__)

static void announce_pieces(const struct options *options, const struct pieces *pieces)
{
	if (options->rotate_ns)
		say("starting with %s, and a new piece every %g s", pieces->name,
		    (double)options->rotate_ns / NS_PER_SECOND);
	else
		say("starting with %s, and a new piece after each %g %s", pieces->name,
		    (double)options->rotate_size / (options->rotate_size < MIB ? KIB : MIB),
		    options->rotate_size < MIB ? "KiB" : "MiB");
	if (pieces->found)
		say("%" PRIu64 " earlier piece%s left alone%s", pieces->found,
		    pieces->found == 1 ? " is" : "s are",
		    options->keep ? ", and not counted by --keep" : "");
}

static void summarize(const struct recorder *recorder)
{
	const struct timeline *timeline = &recorder->timeline;
	uint64_t size = recorder->earlier_size + spool_file_size(recorder->file);
	bool large = size >= MIB;
	char skipped[64] = "";
	char pieces[48] = "";

	if (recorder->pieces.started > 1)
		snprintf(pieces, sizeof(pieces), "%" PRIu64 " pieces, the last ",
			 recorder->pieces.started);
	if (cgroup_is_removed(&recorder->cgroup))
		say("the cgroup %s has been removed", recorder->cgroup.path);
	if (recorder->pieces.removed)
		say("--keep removed the oldest %" PRIu64 " of the pieces",
		    recorder->pieces.removed);
	if (timeline->records_lost)
		say("the buffer for records of maps and processes filled up; "
		    "stacks from that time may be short");
	if (timeline->lost[LOSS_SAMPLES])
		say("to lose fewer samples, lower -F or --stack-size,%s or raise --buffer-size",
		    timeline->source->take_skipped ? " set --rate-limit," : "");
	else if (!timeline->samples && recorder->triggers.items[0].unit != UNSPOOL_UNIT_CPU_NS)
		say("no event happened in the recorded processes");
	else if (!timeline->samples)
		say("only running code is sampled, and too little ran; record longer or raise -F");
	if (recorder->options->rate_limit)
		snprintf(skipped, sizeof(skipped), "%" PRIu64 " skipped, ",
			 timeline->lost[LOSS_SKIPPED]);
	say("%" PRIu64 " sample%s, %" PRIu64 " lost, %s%.1f %s written to %s%s", timeline->samples,
	    timeline->samples == 1 ? "" : "s", timeline->lost[LOSS_SAMPLES], skipped,
	    (double)size / (double)(large ? MIB : KIB), large ? "MiB" : "KiB", pieces,
	    recorder->output.name);
}

static void announce(const struct source *source)
{
	if (source->why_not_bpf.status)
		say("using --backend perf: %s", source->why_not_bpf.message);
	if (source->limits)
		say("%s", source->limits);
}

static bool start(struct recorder *recorder, const struct options *options)
{
	struct unspool_error error;
	bool started = recorder_start(recorder, options, &error) == 0;

	if (started)
		announce(recorder->timeline.source);
	if (recorder->output.kept)
		say("the earlier %s is kept as %s", options->output, recorder->output.kept);
	if (started && recorder->pieces.name)
		announce_pieces(options, &recorder->pieces);
	if (!started)
		say("%s", error.message);
	else if (!options->command && !options->duration_ns)
		say("recording; press Ctrl-C to stop");
	return started;
}

static bool run(struct recorder *recorder)
{
	struct unspool_error error;

	if (recorder_run(recorder, &error) < 0) {
		say("%s", error.message);
		say("recording stopped early; the %" PRIu64 " bytes written to %s can be read",
		    spool_file_size(recorder->file), recorder->output.name);
		return false;
	}
	summarize(recorder);
	return true;
}

static int record(const struct options *options)
{
	CLEANUP(recorder_close) struct recorder recorder;
	bool recorded = start(&recorder, options) && run(&recorder);
	int status = recorder_end_command(&recorder);

	if (recorder.command.failure_status)
		return recorder.command.failure_status;
	return recorded ? status : EXIT_RECORDER_FAILED;
}

int main(int argc, char **argv)
{
	CLEANUP(options_free) struct options options;
	struct unspool_error error;

	if (options_parse(&options, argc, argv, &error) < 0) {
		say("%s", error.message);
		say("see unspool-record --help");
		return EXIT_RECORDER_FAILED;
	}
	if (!options.help && !options.version)
		return record(&options);
	fputs(options.help ? options_help : "unspool-record " UNSPOOL_VERSION "\n", stdout);
	return fflush(stdout) ? EXIT_RECORDER_FAILED : EXIT_SUCCESS;
}
