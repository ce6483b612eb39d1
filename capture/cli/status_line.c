#include "capture/cli/status_line.h"

#include "formats/base/text.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>

#define ERASE_TO_END "\033[K"

struct status_line status_line_new(bool has_command)
{
	const char *kind = getenv("TERM") ?: "dumb";

	return (struct status_line){.wanted = isatty(STDERR_FILENO) && strcmp(kind, "dumb") != 0 &&
					      !(has_command && isatty(STDOUT_FILENO))};
}

/* A terminal that is held by Ctrl-S must not hold up the recording. */
static bool can_draw(void)
{
	struct pollfd room = {.fd = STDERR_FILENO, .events = POLLOUT};

	return tcgetpgrp(STDERR_FILENO) == getpgrp() && poll(&room, 1, 0) > 0;
}

void status_line_show(struct status_line *line, uint64_t elapsed_ns, uint64_t samples,
		      uint64_t lost, uint64_t size)
{
	uint64_t seconds = elapsed_ns / NS_PER_SECOND;
	struct winsize window = {0};
	bool large = size >= MIB;
	char text[128];

	if (!line->wanted || !can_draw())
		return;
	snprintf(text, sizeof(text),
		 "%" PRIu64 ":%02" PRIu64 ":%02" PRIu64 "  %" PRIu64 " sample%s, %" PRIu64
		 " lost, %.1f %s",
		 seconds / 3600, seconds / 60 % 60, seconds % 60, samples, plural(samples), lost,
		 (double)size / (double)(large ? MIB : KIB), large ? "MiB" : "KiB");
	/* A line that wrapped could not be rewritten. */
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	fprintf(stderr, "\r%.*s" ERASE_TO_END "\r", (window.ws_col ?: 80) - 1, text);
	line->shown = true;
}

void status_line_clear(struct status_line *line)
{
	if (line->shown && can_draw())
		fputs("\r" ERASE_TO_END, stderr);
	line->shown = false;
}
