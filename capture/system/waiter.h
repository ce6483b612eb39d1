/* The one place where the recorder sleeps: until there is data, a signal or an exit. */
#ifndef CAPTURE_SYSTEM_WAITER_H
#define CAPTURE_SYSTEM_WAITER_H

#include "capture/system/relay.h"
#include "formats/base/error.h"
#include "formats/base/vector.h"

#include <pthread.h>

struct waiter {
	int epoll, signals; /* -1 when closed */
	sigset_t original_mask;
	VECTOR(int) processes;
	size_t running;	       /* of the processes watched */
	_Atomic int signal;    /* the latest that asked the recorder to stop, or 0 */
	_Atomic bool insisted; /* another came, too late to be an echo of the first */
	_Atomic uint64_t first_signal_ns;
	_Atomic bool wants_new_piece; /* SIGUSR2 came */
	pthread_mutex_t lock;	      /* for the relay */
	struct relay relay;
	_Atomic uint64_t due_ns; /* when the relay next has work */
};

/*
 * Blocks the signals that ask the recorder to stop and, if it has a command, all that may be meant
 * for that, but for those of job control. Close the waiter after a failure too.
 */
int waiter_open(struct waiter *waiter, bool has_command, struct unspool_error *error);

/* From now on the command gets the signals that it would miss. */
int waiter_relay_to(struct waiter *waiter, pid_t command, char *const *argv,
		    struct unspool_error *error);

/* Wakes up each time that the descriptor signals, not for as long as it is readable. */
int waiter_watch_data(struct waiter *waiter, int fd, struct unspool_error *error);
int waiter_watch_process(struct waiter *waiter, uint32_t pid, struct unspool_error *error);

/* Sleeps for at most the timeout, which is -1 for none, and updates `running` and `signal`. */
void waiter_wait(struct waiter *waiter, int timeout_ms);

/* Updates `signal` and the relay without sleeping. Any thread may call it. */
void waiter_take_signal(struct waiter *waiter);

/* The timeout that ends at a deadline, or after `most` milliseconds. */
int waiter_timeout(uint64_t deadline_ns, int most);

void waiter_close(struct waiter *waiter);

#endif
