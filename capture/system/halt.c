#include "capture/system/halt.h"

#include "capture/arch/arch.h"
#include "capture/system/host.h"

#include <sched.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define PATIENCE_NS (200 * NS_PER_MS)
#define SPIN_NS NS_PER_MS

/* Returns whether it has stopped or gone. The exit of a command is left for whoever waits for it.
 */
static bool has_settled(struct halt *halt, uint32_t tid)
{
	struct unspool_error ignored;
	siginfo_t info = {0};

	if (waitid(P_PID, tid, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) < 0)
		return true;
	if (info.si_pid && info.si_code == CLD_TRAPPED) {
		halt->tid = tid;
		halt->signal = info.si_status >> 8 ? 0 : info.si_status;
	} else if (info.si_pid && (proc_status_number(tid, "Tgid", &ignored) != (int)tid ||
				   proc_status_number(tid, "PPid", &ignored) != getpid())) {
		waitid(P_PID, tid, &(siginfo_t){0}, WEXITED | WNOHANG | __WALL);
	}
	return info.si_pid;
}

static bool await_stop(struct halt *halt, uint32_t tid)
{
	for (uint64_t start = host_now(), waited = 0; waited < PATIENCE_NS;
	     waited = host_now() - start) {
		if (has_settled(halt, tid))
			return true;
		if (waited < SPIN_NS)
			sched_yield();
		else
			usleep(1000);
	}
	return false;
}

/* What /proc says of the system call that a thread is blocked in. */
static int read_call(uint32_t tid, struct blocked_call *call, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	uint64_t fields[9];

	TRY(proc_read(&text, error, "/proc/%u/syscall", tid));

	char *at = (char *)text.data;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = strtoull(at, &at, 0);
	*call = (struct blocked_call){.first_argument = fields[1], .pc = fields[8]};
	return 0;
}

/* They come in the thread's own words, whatever the kernel's and ours. */
static const struct machine *machine_by_size(size_t size)
{
	const struct machine *kernel = host_machine();

	return size < kernel->elf_order.count * kernel->word_size ? kernel->compat.machine : kernel;
}

/* Lays them out as the kernel's pt_regs. */
static void keep_registers(struct halt *halt, const uint64_t *words, size_t count)
{
	const struct register_list order = halt->machine->elf_order;

	halt->register_count = (uint32_t)count;
	if (halt->machine == host_machine()) {
		memcpy(halt->registers, words, sizeof(halt->registers));
		return;
	}
	halt->register_count = (uint32_t)host_machine()->elf_order.count;
	for (size_t i = 0; i < order.count; i++)
		if (order.numbers[i] != NO_REGISTER)
			halt->registers[host_word(halt->machine, order.numbers[i])] = words[i];
}

static void read_registers(struct halt *halt, struct blocked_call call)
{
	uint8_t bytes[sizeof(halt->registers)];
	uint64_t words[WIRE_REGISTER_LIMIT] = {0};
	struct iovec general = {bytes, sizeof(bytes)};
	struct iovec vectors = {halt->vector_note, sizeof(halt->vector_note)};

	if (ptrace(PTRACE_GETREGSET, halt->tid, NT_PRSTATUS, &general) < 0 ||
	    !(halt->machine = machine_by_size(general.iov_len)))
		return;

	const size_t word = halt->machine->word_size,
		     count = MIN(general.iov_len / word, ARRAY_SIZE(words));

	for (size_t i = 0; i < count; i++)
		memcpy(&words[i], bytes + word * i, word);
	keep_registers(halt, words, count);
	halt->has_vectors = ptrace(PTRACE_GETREGSET, halt->tid, (long)halt->machine->vectors.note,
				   &vectors) == 0;
	if (halt->signal || !host_arch_of(halt->machine)->restart_call(words, call))
		return;
	for (size_t i = 0; i < count; i++)
		memcpy(bytes + word * i, &words[i], word);
	ptrace(PTRACE_SETREGSET, halt->tid, NT_PRSTATUS, &general);
}

int halt_begin(struct halt *halt, uint32_t tid, id_list *late, struct unspool_error *error)
{
	struct blocked_call call;

	*halt = (struct halt){0};
	TRY(read_call(tid, &call, error));
	if (ptrace(PTRACE_SEIZE, tid, 0, 0) < 0 || ptrace(PTRACE_INTERRUPT, tid, 0, 0) < 0)
		return errno == ESRCH
			       ? 0
			       : fail_errno(error,
					    "thread %u cannot be stopped; that takes root, and "
					    "that no debugger holds it",
					    tid);
	if (!await_stop(halt, tid))
		return vector_push(late, tid) ? fail(error, "thread %u did not stop", tid)
					      : fail_memory(error);
	if (halt->tid)
		read_registers(halt, call);
	return halt->tid != 0;
}

void halt_end(struct halt *halt)
{
	if (halt->tid)
		ptrace(PTRACE_DETACH, halt->tid, 0, (long)halt->signal);
	halt->tid = 0;
}

void halt_release_late(id_list *late)
{
	size_t kept = 0;

	vector_for_each (tid, late) {
		struct halt halt = {0};

		if (!has_settled(&halt, *tid))
			late->items[kept++] = *tid;
		if (halt.tid)
			read_registers(&halt, (struct blocked_call){0});
		halt_end(&halt);
	}
	late->count = kept;
}
