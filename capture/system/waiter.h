/* The one place where the recorder sleeps: until there is data, a signal or an exit. */
#ifndef CAPTURE_SYSTEM_WAITER_H
#define CAPTURE_SYSTEM_WAITER_H

#include "formats/base/common.h"
#include "formats/base/error.h"
#include "formats/base/vector.h"

#include <pthread.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/types.h>

/* Passes the recorder's signals on to its command, unless that has had them too. */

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
