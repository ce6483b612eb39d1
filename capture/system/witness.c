#include "capture/system/witness.h"

#include "formats/base/file.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define NAME "signal-witness"
#define PATIENCE_MS 2000

/* What pkill and killall take for the command must fit the witness, and the recorder's name not. */
static void take_own_name(char *const *command)
{
	char *start = program_invocation_name, *words = *command, *end = words;

	for (; *command; command++)
		end = *command + strlen(*command) + 1;
	if (words > start && end > words) {
		const size_t name_size = MIN(sizeof(NAME), (size_t)(words - start)),
			     size = (size_t)(end - words);

		snprintf(start, name_size, "%s", NAME);
		memmove(start + name_size, words, size);
		memset(start + name_size + size, 0, (size_t)(words - start) - name_size);
	}
	prctl(PR_SET_NAME, NAME);
}

/* Each byte that it sends is a signal, or the 0 that answers a question. */
static _Noreturn void testify(int channel, char *const *command)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	take_own_name(command);
	dup2(channel, 0);
	closefrom(1);

	struct pollfd ready[] = {{.fd = 0, .events = POLLIN},
				 {.fd = signalfd(-1, &all, SFD_NONBLOCK), .events = POLLIN}};

	while (poll(ready, ARRAY_SIZE(ready), -1) >= 0 || errno == EINTR) {
		struct signalfd_siginfo info;
		uint8_t question;

		while (read(ready[1].fd, &info, sizeof(info)) == sizeof(info))
			send(0, &(uint8_t){(uint8_t)info.ssi_signo}, 1, MSG_NOSIGNAL);
		if (ready[0].revents &&
		    (read(0, &question, 1) != 1 || send(0, "", 1, MSG_NOSIGNAL) != 1))
			break;
	}
	_exit(0);
}

void witness_start(struct witness *witness, char *const *command)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return;

	pid_t pid = fork();

	if (!pid)
		testify(ends[1], command);
	close(ends[1]);
	if (pid < 0)
		close(ends[0]);
	else
		*witness = (struct witness){.pid = pid, .channel = ends[0]};
}

uint64_t witness_listen(struct witness *witness, bool waits)
{
	struct pollfd ready = {.fd = witness->channel, .events = POLLIN};
	uint64_t signals = 0;

	if (!witness->pid || witness->channel < 0)
		return 0;
	if (waits) {
		kill(witness->pid, SIGCONT); /* it may have been stopped with the group */
		witness->awaiting += send(ready.fd, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
	}
	while (poll(&ready, 1, waits && witness->awaiting ? PATIENCE_MS : 0) > 0) {
		uint8_t told;

		if (read(ready.fd, &told, 1) != 1) {
			close_pointed(&witness->channel);
			break;
		}
		if (told)
			signals |= BIT(told - 1);
		else
			witness->awaiting--;
	}
	return signals;
}

void witness_end(struct witness *witness)
{
	if (!witness->pid)
		return;
	close_pointed(&witness->channel);
	kill(witness->pid, SIGKILL);
	waitpid(witness->pid, NULL, 0);
	witness->pid = 0;
}
