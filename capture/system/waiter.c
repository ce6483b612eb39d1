#include "capture/system/waiter.h"

#include "capture/system/host.h"

#include <sys/epoll.h>
#include <sys/signalfd.h>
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

int waiter_open(struct waiter *waiter, struct unspool_error *error)
{
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGUSR2);
	sigaction(SIGHUP, NULL, &hangup);
	if (hangup.sa_handler != SIG_IGN) /* as it is under nohup */
		sigaddset(&set, SIGHUP);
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

int waiter_watch_data(struct waiter *waiter, int fd, struct unspool_error *error)
{
	return watch(waiter, fd, EPOLLET, CAUSE_DATA, error);
}

int waiter_watch_process(struct waiter *waiter, uint32_t pid, struct unspool_error *error)
{
	if (!vector_reserve(&waiter->processes, waiter->processes.count + 1))
		return fail_memory(error);

	int fd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (fd < 0)
		return fail_errno(error, "cannot record process %u", pid);
	waiter->processes.items[waiter->processes.count++] = fd;
	TRY(watch(waiter, fd, EPOLLONESHOT, CAUSE_EXIT, error));
	waiter->running++;
	return 0;
}

void waiter_take_signal(struct waiter *waiter)
{
	struct signalfd_siginfo info;

	if (read(waiter->signals, &info, sizeof(info)) != sizeof(info))
		return;
	if (info.ssi_signo == SIGUSR2) {
		waiter->wants_new_piece = true;
		return;
	}
	if (!waiter->first_signal_ns)
		waiter->first_signal_ns = host_now();
	waiter->insisted = host_now() - waiter->first_signal_ns > ECHO_NS;
	waiter->from_terminal = info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL;
	waiter->signal = (int)info.ssi_signo;
}

void waiter_wait(struct waiter *waiter, int timeout_ms)
{
	struct epoll_event events[64];
	int count = epoll_wait(waiter->epoll, events, ARRAY_SIZE(events), timeout_ms);

	for (int i = 0; i < count; i++) {
		if (events[i].data.u32 == CAUSE_EXIT)
			waiter->running--;
		if (events[i].data.u32 == CAUSE_SIGNAL)
			waiter_take_signal(waiter);
	}
}

void waiter_close(struct waiter *waiter)
{
	vector_for_each (fd, &waiter->processes)
		close(*fd);
	free(waiter->processes.items);
	close_pointed(&waiter->signals);
	close_pointed(&waiter->epoll);
}
