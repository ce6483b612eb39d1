#include "unwind/cli/files/signals.h"

#include "formats/recording/maps.h"
#include "unwind/cli/files/inputs.h"

#include <signal.h>

static char unfinished_output[PATH_MAX];

static const char *file_mapped_at(uintptr_t address)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	struct maps_line line;
	char *text = NULL;
	size_t room = 0;

	while (maps && getline(&text, &room, maps) > 0)
		if (maps_parse_line(text, &line) && line.map.start <= address &&
		    address < line.map.end)
			return line.map.path;
	return "an input or binary";
}

/* The fault comes from a read of the file's bytes, never from inside malloc, so stdio is safe. */
static void end_at_cut_file(int number, siginfo_t *fault, void *context)
{
	(void)number;
	(void)context;
	unlink(unfinished_output);
	say("%s was cut short, or its disk failed, while it was being read; try again once it is "
	    "whole",
	    file_mapped_at((uintptr_t)fault->si_addr));
	_exit(EXIT_FAILURE);
}

void signals_report_file_faults(void)
{
	struct sigaction action = {.sa_sigaction = end_at_cut_file, .sa_flags = SA_SIGINFO};

	signal(SIGXFSZ, SIG_IGN);
	sigaction(SIGBUS, &action, NULL);
}

static void remove_unfinished_output(int number)
{
	unlink(unfinished_output);
	signal(number, SIG_DFL);
	raise(number);
}

void signals_guard_output(const struct output *output)
{
	static const int endings[] = {SIGINT, SIGTERM, SIGHUP};

	memcpy(unfinished_output, output->temporary, sizeof(unfinished_output));
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (signal(endings[i], remove_unfinished_output) == SIG_IGN)
			signal(endings[i], SIG_IGN);
}
