#include "capture/triggers/startup.h"

#include "capture/system/proc.h"
#include "formats/base/file.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* For where the loader is the C library too, or there is none. */
#define STOP_LIMIT 16384
#define CLOSE_32_BIT 6
#define EXEC_STOP (SIGTRAP | PTRACE_EVENT_EXEC << 8)
#define SYSCALL_STOP (SIGTRAP | 0x80)

static struct unspool_map map_at(uint32_t pid, uint64_t address)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	struct unspool_error ignored;
	struct maps_line line;

	if (proc_read(&text, &ignored, "/proc/%u/maps", pid) == 0)
		for (char *rest = (char *)text.data; proc_next_map(&rest, &line);)
			if (address >= line.map.start && address < line.map.end)
				return (struct unspool_map){.start = line.map.start,
							    .end = line.map.end};
	return (struct unspool_map){0};
}

/* Returns the signal, if any, that the process must be given as it is let go. */
static long follow_loader(pid_t pid, startup_handler *handler, const void *context)
{
	struct unspool_map loader = {0};
	int status;

	for (int i = 0; i < STOP_LIMIT && waitpid(pid, &status, 0) == pid && WIFSTOPPED(status);
	     i++) {
		struct __ptrace_syscall_info call = {0};
		bool is_exec = status >> 8 == EXEC_STOP;

		if (!is_exec && status >> 8 != SYSCALL_STOP)
			return status >> 16 ? 0 : WSTOPSIG(status);
		ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(call), &call);
		if (is_exec)
			loader = map_at((uint32_t)pid, call.instruction_pointer);

		bool is_close = call.op == PTRACE_SYSCALL_INFO_ENTRY &&
				call.entry.nr ==
					(call.arch & __AUDIT_ARCH_64BIT ? SYS_close : CLOSE_32_BIT);

		if (((is_exec || is_close) && handler(context, (uint32_t)pid)) ||
		    call.instruction_pointer - loader.start >= loader.end - loader.start)
			break;
		ptrace(PTRACE_SYSCALL, pid, NULL, NULL);
	}
	return 0;
}

/* Closing its descriptors tells the recorder to go on. Its exit would let the process go too. */
static _Noreturn void run_tracer(pid_t pid, startup_handler *handler, const void *context)
{
	long seized =
		ptrace(PTRACE_SEIZE, pid, NULL, (long)(PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD));

	closefrom(0);
	if (seized == 0)
		ptrace(PTRACE_DETACH, pid, NULL, follow_loader(pid, handler, context));
	_exit(0);
}

/* The tracer is a grandchild, so that the recorder's own waits meet neither it nor the stops. */
void startup_watch(uint32_t pid, startup_handler *handler, const void *context)
{
	int ends[2];
	char nothing;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return;

	AUTO_CLOSE int ready = ends[0];
	pid_t child = fork();

	if (!child) {
		if (!fork())
			run_tracer((pid_t)pid, handler, context);
		_exit(0);
	}
	close(ends[1]);
	if (child > 0) {
		(void)!read(ready, &nothing, 1);
		waitpid(child, NULL, 0);
	}
}
