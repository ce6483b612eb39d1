/*
 * usage: step [-n STEPS] PREFIX PROGRAM [ARGUMENT]...; then compare.py [--misses] UNSPOOL PREFIX
 *
 * Single-steps a program and its threads from the first instruction, with an empty environment, and
 * dumps each distinct instruction once. Writes PREFIX.data (a perf.data file), PREFIX.vdso and
 * PREFIX.truth (see shadow.h). -n kills the program after so many steps. Children aren't followed.
 * For a guest: aarch64-linux-gnu-gcc -static -O2 -D_GNU_SOURCE -I. and this folder's C files.
 * Its dumps need compare.py's --symfs: a folder with links named share, lib and usr.
 */
#include "tests/accuracy/step/dump.h"
#include "tests/accuracy/step/shadow.h"

#include <err.h>
#include <sched.h>
#include <search.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

struct thread {
	struct cpu cpu;
	struct shadow shadow;
	enum operation running;
	bool entering_handler;
};

/* The code just after clone has two truths: that of the new thread, which has no caller, counts
 * too. */
struct instruction {
	uint64_t pc;
	enum operation operation;
	bool dumped_with_caller, dumped_alone;
};

struct stepper {
	struct dump dump;
	FILE *truth;
	VECTOR(struct thread) threads;
	void *instructions;
	bool maps_are_current;
};

static int compare_instructions(const void *left, const void *right)
{
	const struct instruction *a = left, *b = right;

	return (a->pc > b->pc) - (a->pc < b->pc);
}

static struct instruction *next_instruction(struct stepper *stepper, const struct cpu *cpu)
{
	struct instruction **known = tfind(&(struct instruction){.pc = cpu->pc},
					   &stepper->instructions, compare_instructions);

	if (known)
		return *known;

	struct instruction *new = malloc(sizeof(*new));

	if (new)
		*new = (struct instruction){.pc = cpu->pc, .operation = cpu_next_operation(cpu)};
	if (!new || !tsearch(new, &stepper->instructions, compare_instructions))
		err(1, "cannot keep an instruction");
	return new;
}

/* Dumps the thread's next instruction if it is new, and says what it does. */
static enum operation visit(struct stepper *stepper, struct thread *thread)
{
	struct instruction *next = next_instruction(stepper, &thread->cpu);
	bool *dumped = thread->shadow.stack.count ? &next->dumped_with_caller : &next->dumped_alone;

	if (!*dumped) {
		if (!stepper->maps_are_current)
			dump_maps(&stepper->dump, &thread->cpu);
		stepper->maps_are_current = *dumped = true;
		dump_sample(&stepper->dump, &thread->cpu);
		shadow_write(&thread->shadow, &thread->cpu, stepper->dump.count);
	}
	return next->operation;
}

static struct thread *find_thread(struct stepper *stepper, pid_t tid)
{
	vector_for_each (thread, &stepper->threads)
		if (thread->cpu.tid == tid)
			return thread;
	if (!vector_push(&stepper->threads,
			 (struct thread){.cpu.tid = tid, .shadow.truth = stepper->truth}))
		err(1, "cannot keep a thread");
	return &stepper->threads.items[stepper->threads.count - 1];
}

static bool has_handler(pid_t tid, int signal)
{
	char line[256];
	uint64_t caught = 0;

	snprintf(line, sizeof(line), "/proc/%d/status", tid);

	FILE *status = fopen(line, "re");

	if (!status)
		err(1, "%s", line);
	while (fgets(line, sizeof(line), status) && sscanf(line, "SigCgt: %lx", &caught) != 1)
		continue;
	fclose(status);
	return caught >> (signal - 1) & 1;
}

static void after_step(struct stepper *stepper, struct thread *thread)
{
	uint64_t before = thread->cpu.pc;

	if (!cpu_refresh(&thread->cpu))
		return;
	if (thread->entering_handler)
		shadow_enter_handler(&thread->shadow, &thread->cpu);
	else if (thread->cpu.pc != before)
		shadow_follow(&thread->shadow, &thread->cpu, thread->running);
	thread->entering_handler = false;
	stepper->maps_are_current &= thread->running != OPERATION_SYSTEM_CALL;
	do
		thread->running = visit(stepper, thread);
	while (thread->running == OPERATION_EXCLUSIVE && cpu_emulate(&thread->cpu));
}

/* Returns the signal to pass on. A new thread announces itself with SIGSTOP. */
static int handle_stop(struct stepper *stepper, pid_t tid, int status)
{
	struct thread *thread = find_thread(stepper, tid);
	int signal = WSTOPSIG(status), event = status >> 16;

	if (event == PTRACE_EVENT_EXEC)
		errx(1, "the program ran another; step that one instead");
	if (event)
		return 0;
	if (signal == SIGTRAP || signal == SIGSTOP) {
		after_step(stepper, thread);
		return 0;
	}
	thread->entering_handler |= has_handler(tid, signal);
	return signal;
}

/* Returns the program's wait status, or 0 if the steps ran out. */
static int run(struct stepper *stepper, pid_t pid, int status, uint64_t steps)
{
	for (pid_t tid = pid; steps--; tid = waitpid(-1, &status, __WALL)) {
		if (tid < 0)
			err(1, "cannot wait");
		if (WIFSTOPPED(status))
			ptrace(PTRACE_SINGLESTEP, tid, 0, handle_stop(stepper, tid, status));
		else if (tid == pid)
			return status;
	}
	kill(pid, SIGKILL);
	return 0;
}

/* Tracer and program take turns, which is several times faster on one processor. */
static void stay_on_this_processor(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
}

static pid_t start(char **command, int *status)
{
	const long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
	pid_t pid = fork();

	if (pid == 0) {
		if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
			execvpe(command[0], command, (char *[]){NULL});
		err(127, "%s", command[0]);
	}
	if (pid < 0 || waitpid(pid, status, 0) < 0 ||
	    ptrace(PTRACE_SETOPTIONS, pid, 0, options) < 0)
		errx(1, "cannot trace %s", command[0]);
	return pid;
}

int main(int argc, char **argv)
{
	struct stepper stepper = {0};
	uint64_t steps = UINT64_MAX;
	int option, status;

	while ((option = getopt(argc, argv, "+n:")) == 'n')
		steps = strtoull(optarg, NULL, 10);
	if (option != -1 || argc - optind < 2)
		errx(2, "usage: step [-n STEPS] PREFIX PROGRAM [ARGUMENT]...");
	stay_on_this_processor();

	pid_t pid = start(argv + optind + 1, &status);

	dump_open(&stepper.dump, argv[optind], pid);
	stepper.truth = create_output(argv[optind], "truth");
	status = run(&stepper, pid, status, steps);
	dump_close(&stepper.dump);
	close_output(stepper.truth);
	vector_for_each (thread, &stepper.threads) {
		free(thread->shadow.stack.items);
		free(thread->shadow.doubts.items);
	}
	free(stepper.threads.items);
	tdestroy(stepper.instructions, free);
	if (status)
		errx(1, "%s failed with wait status %#x", argv[optind + 1], status);
	return 0;
}
