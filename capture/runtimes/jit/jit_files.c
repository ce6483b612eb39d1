/*
 * The recorder is privileged, and the files lie where anyone may write. Their folders are opened
 * inside the target's root and kept, because a JVM writes its map only as it exits.
 */
#include "capture/runtimes/jit/jit_files.h"

#include "capture/runtimes/jit/jit_copy.h"
#include "capture/system/host.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

/* Asks a running JVM to write its perf map, as `jcmd PID Compiler.perfmap` does. */

struct jvm {
	uint32_t pid, own_pid; /* the second is its number in its own namespace */
	int folder;	       /* its /tmp */
};

/* All zeroes is one that hasn't been asked. */
struct jvm_asking {
	uint64_t due_ns, pause_ns;
	unsigned signals;
	bool has_socket, has_trigger;
	int socket;
};

#define FIRST_PAUSE_NS (250 * NS_PER_MS)
#define LONGEST_PAUSE_NS (30 * NS_PER_SECOND)
#define PATIENCE_MS 2000
#define STEP_MS 20
/* One that has attaching turned off prints its threads at each. */
#define SIGNAL_LIMIT 2

/* Nothing is sent unless the JVM itself has answered, as anyone may write to the folder. */
static bool send_question(struct jvm_asking *asking, struct jvm jvm)
{
	static const char question[] = "1\0jcmd\0Compiler.perfmap\0\0";
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct ucred peer;
	socklen_t size = sizeof(peer);
	struct stat status;
	char name[32];

	snprintf(name, sizeof(name), ".java_pid%u", jvm.own_pid);
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", jvm.folder,
		 name);
	if (fstatat(jvm.folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !S_ISSOCK(status.st_mode))
		return false;
	asking->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	asking->has_socket = asking->socket >= 0;
	return asking->has_socket &&
	       connect(asking->socket, (struct sockaddr *)&address, sizeof(address)) == 0 &&
	       getsockopt(asking->socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	       (uint32_t)peer.pid == jvm.pid &&
	       send(asking->socket, question, sizeof(question), MSG_NOSIGNAL) == sizeof(question);
}

static void name_trigger(char name[static 32], struct jvm jvm)
{
	snprintf(name, 32, ".attach_pid%u", jvm.own_pid);
}

/* It starts to listen at SIGQUIT, if a file says so. That signal would end one that doesn't catch
 * it. */
static int wake_listener(struct jvm_asking *asking, struct jvm jvm, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer status = {0};
	char name[32];

	TRY(proc_read(&status, error, "/proc/%u/status", jvm.pid));

	const char *caught = strstr((char *)status.data, "\nSigCgt:");

	if (!caught || !(strtoull(caught + strlen("\nSigCgt:"), NULL, 16) & BIT(SIGQUIT - 1)) ||
	    asking->signals == SIGNAL_LIMIT)
		return 0;
	name_trigger(name, jvm);

	AUTO_CLOSE int trigger =
		openat(jvm.folder, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);

	asking->has_trigger |= trigger >= 0;
	if (asking->has_trigger && kill((pid_t)jvm.pid, SIGQUIT) == 0)
		asking->signals++;
	return 0;
}

static void hang_up(struct jvm_asking *asking)
{
	if (asking->has_socket)
		close(asking->socket);
	asking->has_socket = false;
}

static void jvm_stop(struct jvm_asking *asking, struct jvm jvm)
{
	char name[32];

	hang_up(asking);
	name_trigger(name, jvm);
	if (asking->has_trigger)
		unlinkat(jvm.folder, name, 0);
	asking->has_trigger = false;
}

/* Takes the next step, if it is time to, without waiting. The questions come ever more seldom. */
static int jvm_advance(struct jvm_asking *asking, struct jvm jvm, struct unspool_error *error)
{
	const uint64_t now = host_now();
	const bool is_first = !asking->due_ns;

	if (now < asking->due_ns)
		return 0;
	hang_up(asking);
	asking->due_ns = now + FIRST_PAUSE_NS;
	/* One that is only starting catches the signal before it can act on it. */
	if (is_first)
		return 0;
	if (!send_question(asking, jvm))
		return wake_listener(asking, jvm, error);
	asking->pause_ns =
		MIN(MAX(asking->pause_ns + asking->pause_ns / 4, FIRST_PAUSE_NS), LONGEST_PAUSE_NS);
	asking->due_ns = now + asking->pause_ns;
	return 0;
}

/* Asks now, and waits a moment for the answer. */
static int jvm_ask(struct jvm_asking *asking, struct jvm jvm, struct unspool_error *error)
{
	const unsigned signals = asking->signals;

	for (int waited = 0; hang_up(asking), !send_question(asking, jvm); waited += STEP_MS) {
		if (!waited)
			TRY(wake_listener(asking, jvm, error));
		if (asking->signals == signals || waited >= PATIENCE_MS)
			return 0;
		poll(NULL, 0, STEP_MS);
	}
	poll(&(struct pollfd){.fd = asking->socket, .events = POLLIN}, 1, PATIENCE_MS);
	return 0;
}

#define POLL_INTERVAL_NS (250 * NS_PER_MS)
#define PROMPT_LOOKS 4 /* at a process's code, for one that may not live until the next poll */
/* Start times and file times both come from coarse clocks. */
#define CLOCK_SLACK_NS (50 * NS_PER_MS)
/* The start ticks of a process that had gone before it was first looked at. */
#define UNSEEN UINT64_MAX

struct jit_file {
	int folder; /* or -1 */
	char name[32];
	struct jit_copy copy;
};

struct jit_process {
	uint32_t pid, own_pid; /* the second is its number in its own namespace */
	uid_t user;
	uint64_t start_ticks; /* 0 once it has gone */
	uint64_t start_ns;    /* on the clock of file times */
	bool sampled, missed; /* the latter, at the latest poll */
	struct jit_file map, dump;
	struct code_copy code;
	bool is_jvm;
	struct jvm_asking asking;
};

static uint64_t ticks_to_real_time(uint64_t ticks)
{
	return host_read_clock(CLOCK_REALTIME) - host_read_clock(CLOCK_BOOTTIME) +
	       ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

static uint32_t last_number(const char *status, const char *field, uint32_t otherwise)
{
	const char *line = strstr(status, field);
	const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;

	return tab ? (uint32_t)strtoul(tab, NULL, 10) : otherwise;
}

/* Read again and again, because a server may change its user after it has started. */
static int read_identity(struct jit_process *process, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	TRY(proc_read(&text, error, "/proc/%u/status", process->pid));
	process->user = last_number((char *)text.data, "\nUid:", process->user);
	process->own_pid = last_number((char *)text.data, "\nNSpid:", process->own_pid);
	return 0;
}

static void forget_folder(struct jit_file *file)
{
	close_pointed(&file->folder);
	file->folder = -1;
}

/* A folder that can't be reached leaves the file as it was. */
static void locate(struct jit_file *file, const struct jit_process *process, const char *path)
{
	struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
			       .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
	char root_path[32], folder_path[PATH_MAX];
	const char *name = path_base(path);

	snprintf(root_path, sizeof(root_path), "/proc/%u/root", process->pid);
	snprintf(folder_path, sizeof(folder_path), "%.*s", (int)(name - path), path);

	AUTO_CLOSE int root =
		open(process->start_ticks == UNSEEN ? "/" : root_path, O_PATH | O_CLOEXEC);
	int folder =
		root < 0 ? -1 : (int)syscall(SYS_openat2, root, folder_path, &how, sizeof(how));

	if (folder < 0)
		return;
	forget_folder(file);
	file->folder = folder;
	snprintf(file->name, sizeof(file->name), "%s", name);
}

/* A process that has gone may have left files in our own root, written since it mapped code. */
static int begin(struct jit_process *process, uint64_t mapped_ns, struct unspool_error *error)
{
	struct proc_stat status;
	char path[32];

	TRY(proc_stat(process->pid, &status, error));
	process->start_ticks = status.start_ticks;
	TRY(read_identity(process, error));
	process->start_ns = ticks_to_real_time(process->start_ticks);
	if (!process->start_ticks) {
		process->start_ticks = UNSEEN;
		process->own_pid = process->pid;
		process->user = geteuid();
		process->start_ns = host_read_clock(CLOCK_REALTIME) - (host_now() - mapped_ns);
	}
	snprintf(path, sizeof(path), "/tmp/perf-%u.map", process->own_pid);
	locate(&process->map, process, path);
	return 0;
}

static struct jit_process *find_or_add(struct jit_files *files, uint32_t pid)
{
	struct jit_process *process = table_get(&files->processes, pid);
	uint64_t generation = jit_files_generation(files, pid);

	if (process || !(process = table_alloc(&files->processes, pid, sizeof(*process))))
		return process;
	*process = (struct jit_process){
		.pid = pid,
		.own_pid = pid,
		.map = {.folder = -1,
			.copy.key = jit_attachment_key(ATTACHMENT_PERF_MAP, pid, generation)},
		.dump = {.folder = -1,
			 .copy.key = jit_attachment_key(ATTACHMENT_JITDUMP, pid, generation)},
		.code.key = jit_attachment_key(ATTACHMENT_CODE, pid, generation),
	};
	return process;
}

static struct jvm jvm_of(const struct jit_process *process)
{
	return (struct jvm){process->pid, process->own_pid, process->map.folder};
}

static void let_go(struct jit_process *process)
{
	jvm_stop(&process->asking, jvm_of(process));
	forget_folder(&process->map);
	forget_folder(&process->dump);
}

static void free_process(struct jit_process *process)
{
	let_go(process);
	code_copy_free(&process->code);
	free(process);
}

static int retire(struct jit_files *files, uint32_t pid, struct unspool_error *error)
{
	TRY_ALLOC(table_put_number(&files->generations, pid, jit_files_generation(files, pid) + 1),
		  error);
	free_process(table_get(&files->processes, pid));
	table_remove(&files->processes, pid);
	return 0;
}

int jit_files_observe(struct jit_files *files, const struct event *event,
		      struct unspool_error *error)
{
	struct jit_process *process = table_get(&files->processes, event->pid);

	if (process && event_starts_program(event))
		return retire(files, event->pid, error);
	/* The files are read at once, before another program with this pid can replace them. */
	if (process &&
	    (event->kind == EVENT_SAMPLE ? !process->sampled
					 : event->kind == EVENT_EXIT && event->tid == event->pid))
		files->due_ns = 0;
	if (process && event->kind == EVENT_SAMPLE)
		process->sampled = true;
	if (event->kind != EVENT_MAP || !event->map.executable)
		return 0;

	bool is_jvm = files->asks_jvms && !strcmp(path_base(event->map.path), "libjvm.so");

	if (!is_jvm && !maps_may_hold_jit_code(&event->map))
		return 0;
	process = find_or_add(files, event->pid);
	TRY_ALLOC(process, error);
	process->is_jvm |= is_jvm;
	if (!process->start_ticks)
		TRY(begin(process, event->time_ns, error));
	if (!*event->map.path && !process->code.changed_ns)
		process->code.changed_ns = event->time_ns ?: 1;
	if (!*event->map.path && process->sampled && process->code.looks < PROMPT_LOOKS)
		files->due_ns = 0;
	if (maps_is_jitdump(event->map.path))
		locate(&process->dump, process, event->map.path);
	return 0;
}

static bool is_own_file(const struct jit_process *process, const struct stat *status)
{
	return S_ISREG(status->st_mode) && status->st_nlink == 1 &&
	       (status->st_uid == process->user || status->st_uid == 0) &&
	       timespec_ns(status->st_mtim) + CLOCK_SLACK_NS >= process->start_ns;
}

/* Returns whether more is ready. Nothing is opened for reading until it has been checked. */
static int carry(struct jit_files *files, const struct jit_process *process, struct jit_file *from,
		 struct spool_file *to, struct unspool_error *error)
{
	if (from->folder < 0 || !process->sampled)
		return false;

	AUTO_CLOSE int entry = openat(from->folder, from->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	char link[32];

	if (entry < 0 || fstat(entry, &status) < 0 || !is_own_file(process, &status))
		return false;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", entry);

	AUTO_CLOSE int fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return false;
	return jit_copy_advance(&from->copy, fd, (uint64_t)status.st_size, to, &files->compressor,
				error);
}

/* Whether it has been sampled, and the pid is still that of its program. */
static bool is_at_work(const struct jit_files *files, const struct jit_process *process,
		       uint64_t ticks)
{
	return process->sampled && ticks == process->start_ticks &&
	       !sideband_holds_start(files->sideband, process->pid);
}

/* Returns whether more is ready. */
static int poll_process(struct jit_files *files, struct jit_process *process,
			struct spool_file *file, struct unspool_error *error)
{
	struct proc_stat status;

	if (!process->start_ticks)
		return false;
	TRY(proc_stat(process->pid, &status, error));

	uint64_t ticks = status.start_ticks;
	int more = false;

	if (ticks == process->start_ticks)
		TRY(read_identity(process, error));
	if (is_at_work(files, process, ticks))
		TRY(code_copy_take(&process->code, error));
	if (is_at_work(files, process, ticks) && process->is_jvm)
		TRY(jvm_advance(&process->asking, jvm_of(process), error));
	if (process->sampled)
		TRY(code_copy_send(&process->code, file, &files->compressor, error));
	/* Once the pid has passed on, the files are another program's. */
	if ((!ticks || ticks == process->start_ticks) &&
	    !sideband_holds_start(files->sideband, process->pid))
		more = carry(files, process, &process->map, file, error)
			       ?: carry(files, process, &process->dump, file, error);
	/* Its last samples may be still on their way, and bound for the next piece. */
	if (!more && ticks != process->start_ticks && (ticks || process->missed)) {
		let_go(process);
		process->start_ticks = 0;
		process->sampled = false;
	}
	process->missed = !ticks;
	return more;
}

/* Stops at the first process that has more ready, and returns whether one had. */
static int poll_all(struct jit_files *files, struct spool_file *file, struct unspool_error *error)
{
	table_for_each (slot, &files->processes) {
		int more = poll_process(files, slot->pointer, file, error);

		if (more)
			return more;
	}
	return false;
}

int jit_files_advance(struct jit_files *files, struct spool_file *file, struct unspool_error *error)
{
	if (host_now() < files->due_ns)
		return 0;

	int more = poll_all(files, file, error);

	if (!more)
		files->due_ns = host_now() + POLL_INTERVAL_NS;
	return MIN(more, 0);
}

int jit_files_finish(struct jit_files *files, struct spool_file *file, struct unspool_error *error)
{
	struct proc_stat status;
	int more;

	table_for_each (slot, &files->processes) {
		struct jit_process *process = slot->pointer;

		if (!process->is_jvm)
			continue;
		TRY(proc_stat(process->pid, &status, error));
		if (status.is_running && is_at_work(files, process, status.start_ticks))
			TRY(jvm_ask(&process->asking, jvm_of(process), error));
		process->asking.due_ns = host_now() + NS_PER_SECOND;
	}
	do
		more = poll_all(files, file, error);
	while (more > 0);
	return more;
}

void jit_files_restart(struct jit_files *files)
{
	table_for_each (slot, &files->processes) {
		struct jit_process *process = slot->pointer;

		process->sampled = false;
		process->code.sent = 0;
		process->map.copy = (struct jit_copy){.key = process->map.copy.key};
		process->dump.copy = (struct jit_copy){.key = process->dump.copy.key};
	}
}

int jit_files_forget_dead(struct jit_files *files, struct unspool_error *error)
{
	AUTO_FREE id_list dead = {0};

	table_for_each (slot, &files->processes) {
		const struct jit_process *process = slot->pointer;

		if (!process->start_ticks)
			TRY_ALLOC(vector_push(&dead, process->pid), error);
	}
	vector_for_each (pid, &dead)
		TRY(retire(files, *pid, error));
	return 0;
}

void jit_files_free(struct jit_files *files)
{
	table_for_each (slot, &files->processes)
		free_process(slot->pointer);
	table_free(&files->generations);
	table_free(&files->processes);
	spool_compressor_free(&files->compressor);
}
