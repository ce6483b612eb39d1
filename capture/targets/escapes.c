#include "capture/targets/escapes.h"

#include "capture/system/host.h"
#include "capture/targets/targets.h"
#include "formats/base/cursor.h"

#include <elf.h>

/* An exec takes the events first, and only then tells what it has become. */
#define EXEC_NS (5 * NS_PER_MS)
#define LONGEST_EXEC_NS NS_PER_SECOND
/* Each takes descriptors until the recording ends. */
#define FOLLOWED_LIMIT 64

/* Returns whether it has changed its privileges, or can't be asked. */
static int may_be_privileged(uint32_t pid, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer vector = {0};

	TRY(proc_read(&vector, error, "/proc/%u/auxv", pid));

	struct cursor entries = cursor_over(vector.data, vector.size);
	/* In 64-bit words the first type has an empty upper half, and in 32-bit ones its value
	 * isn't 0. */
	const size_t word = vector.size >= 8 && load_u32(vector.data + 4) ? 4 : 8;

	for (uint64_t type; (type = cursor_uint(&entries, word)) != AT_NULL;) {
		uint64_t value = cursor_uint(&entries, word);

		if (type == AT_SECURE)
			return value != 0;
	}
	return !vector.size;
}

static void miss_ended(struct escapes *escapes, uint32_t pid)
{
	escapes->missed++;
	error_set(&escapes->why_missed, UNSPOOL_ERROR_DATA,
		  "process %u ended too soon; -a misses nothing", pid);
}

static int follow(struct escapes *escapes, struct sequencer *sequencer, uint32_t pid,
		  struct unspool_error *error)
{
	struct unspool_error *why = &escapes->why_missed;
	struct proc_stat status;

	TRY(proc_stat(pid, &status, error));
	if (!status.is_running) {
		miss_ended(escapes, pid);
		return 0;
	}
	sequencer->overlapping = true;
	if (escapes->followed == FOLLOWED_LIMIT) {
		error_set(why, UNSPOOL_ERROR_DATA, "at most %d are followed; use -a or --cgroup",
			  FOLLOWED_LIMIT);
	} else if (targets_attach_running(sequencer, &pid, 1, error) == 0) {
		escapes->followed++;
		return 0;
	} else if (error_is_fatal(error)) {
		return error->status;
	} else {
		error_set(why, UNSPOOL_ERROR_DATA, "process %u can be recorded only as root", pid);
		if (geteuid() == 0)
			*why = *error;
	}
	escapes->missed++;
	return 0;
}

int escapes_follow(struct escapes *escapes, struct sequencer *sequencer,
		   struct unspool_error *error)
{
	struct sideband *sideband = sequencer->sideband;

	for (size_t i = 0; i < sideband->silent.count; i++) {
		struct silent_process suspect = sideband->silent.items[i];
		uint64_t age = host_now() - suspect.since_ns;
		int escaped = age >= LONGEST_EXEC_NS ? true
			      : age >= EXEC_NS	     ? may_be_privileged(suspect.pid, error)
						     : false;

		TRY(escaped);
		if (!escaped)
			continue;
		/* The record of its exec may have come just now. */
		TRY(sideband_read_ahead(sideband, error));
		if (!sideband_forget_silent(sideband, suspect.pid))
			continue;
		/* Written later, the records of its fork and exit would undo the snapshot. */
		TRY(sequencer_catch_up(sequencer, suspect.since_ns, error));
		TRY(follow(escapes, sequencer, suspect.pid, error));
	}
	return 0;
}

void escapes_finish(struct escapes *escapes, const struct sideband *sideband)
{
	vector_for_each (suspect, &sideband->silent)
		miss_ended(escapes, suspect->pid);

	struct exec_files *execs = &sideband->modules->execs;

	exec_files_sweep(execs, UINT64_MAX);
	/* One that ended between two readings of the sideband left no trace but its file. */
	if (execs->unmapped_set_id > escapes->missed) {
		escapes->missed = execs->unmapped_set_id - 1;
		miss_ended(escapes, execs->last_set_id_pid);
	}
}
