/* Passes the recorder's signals on to its command, unless that has had them too. */
#ifndef CAPTURE_SYSTEM_RELAY_H
#define CAPTURE_SYSTEM_RELAY_H

#include "formats/base/common.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <sys/types.h>

/*
 * A child that does nothing but tell which signals it gets. A siginfo_t is the same whether a
 * signal was sent to one process or to its group, and only the latter reaches the witness too.
 * All zeroes is none, which hears nothing.
 */
struct witness {
	pid_t pid;
	int channel;	   /* readable when it has something to tell; -1 once it has gone */
	unsigned awaiting; /* answers to witness_listen */
};

struct relayed {
	uint64_t time_ns;
	int signal;
	bool asks_to_stop, from_terminal;
	bool is_judged; /* to have reached the recorder alone */
};

/* All zeroes is one without a command, which does nothing. */
struct relay {
	pid_t command;
	struct witness witness;
	bool is_apart;	   /* the command has left the recorder's group, and so has the witness */
	bool passes_stops; /* set it once the recording no longer needs the command */
	uint64_t witnessed_ns[NSIG];
	struct relayed queue[256];
	size_t count;
	uint64_t passed; /* bit N - 1 for signal N */
	int passed_stop; /* the latest, or 0 */
};

/* The command must be a child that is not reaped until the relay is closed. */
void relay_open(struct relay *relay, pid_t command, char *const *argv);

/* Takes a signal that the recorder got. */
void relay_add(struct relay *relay, const struct signalfd_siginfo *info, bool asks_to_stop);

/*
 * Passes on what is due. To be called after relay_add, when the witness has something to tell, and
 * at the time that it returns, which is UINT64_MAX if there is no need.
 */
uint64_t relay_advance(struct relay *relay);

/* Leaves the record of what was passed on. */
void relay_close(struct relay *relay);

#endif
