#include "capture/targets/command.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>

static _Noreturn void run_child(int channel, char **argv, const sigset_t *mask,
				sighandler_t on_child)
{
	char go;

	if (read(channel, &go, 1) == 1) {
		signal(SIGCHLD, on_child);
		sigprocmask(SIG_SETMASK, mask, NULL);
		execvp(argv[0], argv);

		int cause = errno;

		send(channel, &cause, sizeof(cause), MSG_NOSIGNAL);
	}
	_exit(EXIT_FAILURE);
}

int command_fork(struct command *command, char **argv, const sigset_t *mask,
		 struct unspool_error *error)
{
	/* If it was inherited as ignored, the child would leave no status. */
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(error, "cannot start %s", argv[0]);

	AUTO_CLOSE int childs_end = ends[1];
	pid_t pid = fork();

	if (pid < 0) {
		error_set_errno(error, "cannot start %s", argv[0]);
		close(ends[0]);
		return UNSPOOL_ERROR_SYSTEM;
	}
	if (!pid) {
		close(ends[0]);
		run_child(childs_end, argv, mask, on_child);
	}
	*command = (struct command){.name = argv[0],
				    .pid = pid,
				    .channel = ends[0],
				    .ending.state = UNSPOOL_COMMAND_RUNNING};
	return 0;
}

int command_release(struct command *command, struct unspool_error *error)
{
	AUTO_CLOSE int channel = command->channel;
	int cause;

	command->channel = -1;
	if (send(channel, "", 1, MSG_NOSIGNAL) < 0)
		return fail_errno(error, "cannot start %s", command->name);
	if (read(channel, &cause, sizeof(cause)) != sizeof(cause))
		return 0;
	command->failure_status = cause == ENOENT ? 127 : 126;
	errno = cause;
	return fail_errno(error, "cannot run %s", command->name);
}

void command_reap(struct command *command)
{
	int status = 0;

	close_pointed(&command->channel);
	waitpid(command->pid, &status, 0);
	command->pid = 0;
	command->ending.state =
		WIFSIGNALED(status) ? UNSPOOL_COMMAND_KILLED : UNSPOOL_COMMAND_EXITED;
	command->ending.code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
}

int command_status(const struct command *command)
{
	const struct unspool_ending *ending = &command->ending;
	int status = ending->code + (ending->state == UNSPOOL_COMMAND_KILLED ? 128 : 0);
	bool is_unasked = ending->reason && ending->reason != UNSPOOL_SENT_FOR_SIGNAL;

	return is_unasked && status == 128 + SIGTERM ? 0 : status;
}
