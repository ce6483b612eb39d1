#include "capture/system/waiter.h"

#include "capture/system/host.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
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
static _Noreturn void run_witness(int channel, char *const *command)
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

/*
 * Leaves none if no process can be made. `command` ends the recorder's own command line, and is all
 * of it that the witness keeps after its name. It lives no longer than its parent.
 */
static void witness_start(struct witness *witness, char *const *command)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return;

	pid_t pid = fork();

	if (!pid)
		run_witness(ends[1], command);
	close(ends[1]);
	if (pid < 0)
		close(ends[0]);
	else
		*witness = (struct witness){.pid = pid, .channel = ends[0]};
}

/*
 * The signals that it has told of since the last call, with bit N - 1 for signal N. If `waits`,
 * that is all that were sent to it by now.
 */
static uint64_t witness_listen(struct witness *witness, bool waits)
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

static void witness_end(struct witness *witness)
{
	if (!witness->pid)
		return;
	close_pointed(&witness->channel);
	kill(witness->pid, SIGKILL);
	waitpid(witness->pid, NULL, 0);
	witness->pid = 0;
}

/* timeout(1) signals the recorder and then the group, so a signal waits this long for its twin. */
#define TWIN_NS (100 * NS_PER_MS)
/* How far apart two processes may hear of one signal. */
#define TOGETHER_NS (20 * NS_PER_MS)

void relay_open(struct relay *relay, pid_t command, char *const *argv)
{
	relay->command = command;
	witness_start(&relay->witness, argv);
}

/* Those of our own writes and limits, and those that the command sends to its parent. */
static bool is_not_for_command(const struct relay *relay, const struct signalfd_siginfo *info,
			       bool asks_to_stop)
{
	if (info->ssi_code == SI_KERNEL)
		return info->ssi_signo == SIGXCPU;
	return (pid_t)info->ssi_pid == getpid() ||
	       ((pid_t)info->ssi_pid == relay->command && !asks_to_stop);
}

void relay_add(struct relay *relay, const struct signalfd_siginfo *info, bool asks_to_stop)
{
	int signal = (int)info->ssi_signo;
	uint64_t now = host_now();

	if (!relay->command || relay->count == ARRAY_SIZE(relay->queue) ||
	    is_not_for_command(relay, info, asks_to_stop))
		return;
	for (size_t i = 0; i < relay->count && signal < SIGRTMIN; i++)
		if (relay->queue[i].signal == signal &&
		    (asks_to_stop || now - relay->queue[i].time_ns < TOGETHER_NS))
			return;
	relay->queue[relay->count++] = (struct relayed){
		.time_ns = now,
		.signal = signal,
		.asks_to_stop = asks_to_stop,
		.from_terminal = info->ssi_code == SI_KERNEL &&
				 (signal == SIGINT || signal == SIGQUIT || signal == SIGWINCH)};
}

/* The witness stands for the command only while both are in the group, or both outside. */
static void follow_command(struct relay *relay)
{
	bool is_apart = getpgid(relay->command) != getpgrp();

	if (is_apart == relay->is_apart)
		return;
	relay->is_apart = is_apart;
	if (relay->witness.pid)
		setpgid(relay->witness.pid, is_apart ? relay->witness.pid : getpgrp());
	witness_listen(&relay->witness, true);
}

static bool is_ripe(const struct relayed *relayed, uint64_t now)
{
	return !relayed->is_judged && now >= relayed->time_ns + TWIN_NS;
}

static void hear_witness(struct relay *relay, uint64_t now)
{
	bool must_judge = false;

	for (size_t i = 0; i < relay->count; i++)
		must_judge |= is_ripe(&relay->queue[i], now);
	for (uint64_t told = witness_listen(&relay->witness, must_judge); told; told &= told - 1)
		relay->witnessed_ns[__builtin_ctzll(told) + 1] = now;
}

static bool has_reached_command(const struct relay *relay, const struct relayed *relayed)
{
	return (relayed->from_terminal && !relay->is_apart) ||
	       relay->witnessed_ns[relayed->signal] + TOGETHER_NS >= relayed->time_ns;
}

static void pass_on(struct relay *relay, const struct relayed *relayed)
{
	int signal = relayed->signal;
	struct sigaction action;

	/* A shell starts background jobs with SIGINT ignored, and the command inherits that. */
	if (relayed->asks_to_stop && sigaction(signal, NULL, &action) == 0 &&
	    action.sa_handler == SIG_IGN)
		signal = SIGTERM;
	/* Without the recorder, a group that the command leads would be the terminal's. */
	if (!relayed->from_terminal || killpg(relay->command, signal) < 0)
		kill(relay->command, signal);
	relay->passed |= BIT(signal - 1);
	if (relayed->asks_to_stop)
		relay->passed_stop = signal;
}

uint64_t relay_advance(struct relay *relay)
{
	uint64_t now = host_now(), due_ns = UINT64_MAX;
	size_t kept = 0;

	if (!relay->command)
		return due_ns;
	follow_command(relay);
	hear_witness(relay, now);
	for (size_t i = 0; i < relay->count; i++) {
		struct relayed relayed = relay->queue[i];

		if (!relayed.is_judged && has_reached_command(relay, &relayed))
			continue;
		relayed.is_judged |= is_ripe(&relayed, now);
		if (!relayed.is_judged)
			due_ns = MIN(due_ns, relayed.time_ns + TWIN_NS);
		if (relayed.is_judged && (relay->passes_stops || !relayed.asks_to_stop))
			pass_on(relay, &relayed);
		else
			relay->queue[kept++] = relayed;
	}
	relay->count = kept;
	return due_ns;
}

void relay_close(struct relay *relay)
{
	witness_end(&relay->witness);
	relay->command = 0;
}
