#include "capture/sources/bpf/trial.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static bool stays_unchanged(const struct planned_probe *probe, const uint8_t *mapped)
{
	return mapped && mapped != MAP_FAILED &&
	       memcmp(mapped + probe->offset, probe->file->binary.file.data + probe->offset,
		      MIN(sizeof(uint32_t), probe->file->binary.file.size - probe->offset)) == 0;
}

static _Noreturn void run_child(const struct probe_set *set, int channel)
{
	struct table maps = {0}; /* by descriptor */
	bool is_refused;

	if (read(channel, &is_refused, 1) != 1)
		_exit(EXIT_FAILURE);
	vector_for_each (probe, &set->probes) {
		const struct probed_file *file = probe->file;
		void *mapped = table_get(&maps, file->fd);

		/* The kernel would take 32-bit code for the recorder's kind, and remember it so. */
		if (!mapped && file->binary.image.machine == HOST_MACHINE) {
			mapped = mmap(NULL, file->binary.file.size, PROT_READ, MAP_PRIVATE,
				      file->fd, 0);
			table_put(&maps, file->fd, mapped);
		}
		is_refused = stays_unchanged(probe, mapped);
		(void)!write(channel, &is_refused, 1);
	}
	_exit(EXIT_SUCCESS);
}

int trial_run(const struct probe_set *set, uint64_t tracepoint, bool *is_refused,
	      struct unspool_error *error)
{
	/* With enable_on_exec, what is mapped already is left alone. */
	struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT,
				       .size = sizeof(attr),
				       .config = tracepoint,
				       .disabled = 1,
				       .enable_on_exec = 1};
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(error, "cannot set the probe");

	pid_t child = fork();

	if (!child) {
		close(ends[0]);
		run_child(set, ends[1]);
	}
	close(ends[1]);

	int event = child < 0 ? -1
			      : (int)syscall(SYS_perf_event_open, &attr, child, -1, -1,
					     PERF_FLAG_FD_CLOEXEC);

	if (event < 0)
		error_set_errno(error, "cannot set the probe");
	else if (send(ends[0], "", 1, MSG_NOSIGNAL) == 1)
		(void)!recv(ends[0], is_refused, set->probes.count, MSG_WAITALL);
	close(ends[0]);
	if (child > 0)
		waitpid(child, NULL, 0);
	return event < 0 ? UNSPOOL_ERROR_SYSTEM : event;
}
