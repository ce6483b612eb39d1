#include "capture/system/waiter.h"

#include "capture/system/host.h"

#include <sys/epoll.h>
#include <sys/syscall.h>

/* Programs such as timeout and sudo can deliver one request twice. */
#define ECHO_NS (200 * NS_PER_MS)

enum cause {
	CAUSE_DATA,
	CAUSE_SIGNAL,
	CAUSE_EXIT
};

static int watch(struct waiter *waiter, int fd, uint32_t mode, enum cause cause,
		 struct unspool_error *error)
{
	struct epoll_event event = {.events = EPOLLIN | mode, .data.u32 = cause};

	if (epoll_ctl(waiter->epoll, EPOLL_CTL_ADD, fd, &event) < 0)
		return fail_errno(error, "cannot wait for events");
	return 0;
}

static bool asks_to_stop(uint32_t signal)
{
	return signal == SIGINT || signal == SIGTERM || signal == SIGHUP;
}

static bool is_watched(int signal, bool has_command)
{
	struct sigaction action;

	switch (signal) {
	case SIGHUP: /* which is ignored under nohup */
		return sigaction(signal, NULL, &action) < 0 || action.sa_handler != SIG_IGN;
	case SIGTSTP:
	case SIGTTIN:
	case SIGTTOU:
	case SIGCONT:
	case SIGCHLD:
	case SIGURG:
		return false;
	default:
		return has_command || asks_to_stop((uint32_t)signal) || signal == SIGUSR2;
	}
}

int waiter_open(struct waiter *waiter, bool has_command, struct unspool_error *error)
{
	sigset_t set;

	pthread_mutex_init(&waiter->lock, NULL);
	sigemptyset(&set);
	for (int signal = 1; signal < NSIG; signal++)
		if (is_watched(signal, has_command))
			sigaddset(&set, signal);
	waiter->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	waiter->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (waiter->signals < 0 || waiter->epoll < 0)
		return fail_errno(error, "cannot wait for events");
	/* With these blocked, a write fails with an error that can be reported. */
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &set, &waiter->original_mask);
	return watch(waiter, waiter->signals, 0, CAUSE_SIGNAL, error);
}

int waiter_relay_to(struct waiter *waiter, pid_t command, char *const *argv,
		    struct unspool_error *error)
{
	const struct witness *witness = &waiter->relay.witness;

	relay_open(&waiter->relay, command, argv);
	return witness->pid ? watch(waiter, witness->channel, EPOLLET, CAUSE_SIGNAL, error) : 0;
}

int waiter_watch_data(struct waiter *waiter, int fd, struct unspool_error *error)
{
	return watch(waiter, fd, EPOLLET, CAUSE_DATA, error);
}

int waiter_watch_process(struct waiter *waiter, uint32_t pid, struct unspool_error *error)
{
	TRY_ALLOC(vector_reserve(&waiter->processes, waiter->processes.count + 1), error);

	int fd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (fd < 0)
		return fail_errno(error, "cannot record process %u", pid);
	waiter->processes.items[waiter->processes.count++] = fd;
	TRY(watch(waiter, fd, EPOLLONESHOT, CAUSE_EXIT, error));
	waiter->running++;
	return 0;
}

static void note_signal(struct waiter *waiter, const struct signalfd_siginfo *info)
{
	if (info->ssi_signo == SIGUSR2) {
		waiter->wants_new_piece = true;
		return;
	}
	relay_add(&waiter->relay, info, asks_to_stop(info->ssi_signo));
	if (!asks_to_stop(info->ssi_signo))
		return;
	if (!waiter->first_signal_ns)
		waiter->first_signal_ns = host_now();
	waiter->insisted = host_now() - waiter->first_signal_ns > ECHO_NS;
	waiter->signal = (int)info->ssi_signo;
}

void waiter_take_signal(struct waiter *waiter)
{
	struct signalfd_siginfo info;

	pthread_mutex_lock(&waiter->lock);
	while (read(waiter->signals, &info, sizeof(info)) == sizeof(info))
		note_signal(waiter, &info);
	waiter->due_ns = relay_advance(&waiter->relay);
	pthread_mutex_unlock(&waiter->lock);
}

int waiter_timeout(uint64_t deadline_ns, int most)
{
	uint64_t now = host_now();

	return now < deadline_ns ? (int)MIN((deadline_ns - now) / NS_PER_MS + 1, (uint64_t)most)
				 : 0;
}

void waiter_wait(struct waiter *waiter, int timeout_ms)
{
	struct epoll_event events[64];
	int count =
		epoll_wait(waiter->epoll, events, ARRAY_SIZE(events),
			   waiter_timeout(waiter->due_ns, timeout_ms < 0 ? INT32_MAX : timeout_ms));

	for (int i = 0; i < count; i++)
		if (events[i].data.u32 == CAUSE_EXIT)
			waiter->running--;
	waiter_take_signal(waiter);
}

void waiter_close(struct waiter *waiter)
{
	vector_for_each (fd, &waiter->processes)
		close(*fd);
	free(waiter->processes.items);
	relay_close(&waiter->relay);
	close_pointed(&waiter->signals);
	close_pointed(&waiter->epoll);
}
