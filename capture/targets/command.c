#include "capture/targets/command.h"

#include "capture/system/proc.h"
#include "formats/base/file.h"
#include "formats/recording/command.h"

#include <errno.h>
#include <inttypes.h>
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

/* A process can put any title in the place of its words. Then only its file's name is certain. */
static int replace_title(uint32_t pid, struct buffer *words, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer name = {0};
	const char *first = (char *)words->data, *base = path_base(first);
	char file[PATH_MAX];

	proc_link(file, "/proc/%" PRIu32 "/exe", pid);
	TRY(proc_read(&name, error, "/proc/%" PRIu32 "/comm", pid));

	char *comm = buffer_text(&name);

	TRY_ALLOC(comm, error);
	comm[strcspn(comm, "\n")] = 0;
	if (*base && !strchr(first, ' ') &&
	    (strcmp(base, comm) == 0 || starts_with(path_base(file), base) ||
	     (*first == '/' && access(first, X_OK) == 0)))
		return 0;
	words->size = 0;
	buffer_add_string(words, command_program_name(*file ? file : comm));
	return 0;
}

static int list_words(const struct options *options, struct buffer *words,
		      struct unspool_error *error)
{
	for (char **word = options->command; word && *word; word++)
		buffer_add_string(words, word == options->command && !options->keeps_arguments
						 ? command_program_name(*word)
						 : *word);
	if (options->command || options->pids.count != 1)
		return 0;
	TRY(proc_read(words, error, "/proc/%" PRIu32 "/cmdline", options->pids.items[0]));
	/* A title leaves empty words behind it, or lacks the last NUL. */
	while (words->size && !words->data[words->size - 1])
		words->size--;
	if (!words->size)
		return 0;
	buffer_add_char(words, 0);
	return options->keeps_arguments || words->failed
		       ? 0
		       : replace_title(options->pids.items[0], words, error);
}

int command_text_describe(const struct options *options, struct buffer *text,
			  struct recording *recording, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer words = {0};

	TRY(list_words(options, &words, error));
	if (words.failed)
		return fail_memory(error);
	if (options->keeps_arguments)
		for (size_t at = 0; at < words.size; at += strlen((char *)words.data + at) + 1)
			command_add_word(text, (char *)words.data + at);
	else
		command_add_names(text, &words);
	recording->keeps_arguments = options->keeps_arguments;
	if (text->size)
		recording->command = buffer_text(text);
	return text->failed ? fail_memory(error) : 0;
}
