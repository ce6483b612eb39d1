/* The command being recorded: a child that waits, before its exec, for the events to be ready. */
#ifndef CAPTURE_TARGETS_COMMAND_H
#define CAPTURE_TARGETS_COMMAND_H

#include "capture/options.h"
#include "formats/base/buffer.h"
#include "formats/recording/event.h"

#include <signal.h>

struct command {
	const char *name;
	pid_t pid;	    /* 0 if there is no child */
	int channel;	    /* to the child, until it is released */
	int failure_status; /* 126 or 127 if the exec failed */
	struct unspool_ending ending;
};

/* The command will run with the given signal mask. */
int command_fork(struct command *command, char **argv, const sigset_t *mask,
		 struct unspool_error *error);

/* Lets the child exec, and returns once it has. */
int command_release(struct command *command, struct unspool_error *error);

/* Waits for the child, and notes how it ended. One never released just exits. */
void command_reap(struct command *command);

/* As a shell would give it, but 0 if there was no command or only the recorder wanted it ended. */
int command_status(const struct command *command);

/*
 * Names in the recording the command that was given, or that of the only process named, with its
 * arguments only if they were asked for. `text` holds the string.
 */
int command_text_describe(const struct options *options, struct buffer *text,
			  struct recording *recording, struct unspool_error *error);

#endif
