#include "capture/system/relay.h"

#include "capture/system/host.h"

#include <unistd.h>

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
