/* The one place where the recorder sleeps: until there is data, a signal or an exit. */
#ifndef CAPTURE_SYSTEM_WAITER_H
#define CAPTURE_SYSTEM_WAITER_H

#include "formats/base/error.h"
#include "formats/base/vector.h"

#include <signal.h>

struct waiter {
	int epoll, signals; /* -1 when closed */
	sigset_t original_mask;
	VECTOR(int) processes;
	size_t running;		    /* of the processes watched */
	_Atomic int signal;	    /* the latest that asked the recorder to stop, or 0 */
	_Atomic bool from_terminal; /* so the command got that signal too */
	_Atomic bool insisted;	    /* another came, too late to be an echo of the first */
	_Atomic uint64_t first_signal_ns;
	_Atomic bool wants_new_piece; /* SIGUSR2 came */
};

/* Blocks the signals that would end the recorder. Close the waiter after a failure too. */
int waiter_open(struct waiter *waiter, struct unspool_error *error);

/* Wakes up each time that the descriptor signals, not for as long as it is readable. */
int waiter_watch_data(struct waiter *waiter, int fd, struct unspool_error *error);
int waiter_watch_process(struct waiter *waiter, uint32_t pid, struct unspool_error *error);

/* Sleeps, for ever if the timeout is -1, and then updates `running` and `signal`. */
void waiter_wait(struct waiter *waiter, int timeout_ms);

/* Updates `signal` without sleeping. Any thread may call it. */
void waiter_take_signal(struct waiter *waiter);

void waiter_close(struct waiter *waiter);

#endif
