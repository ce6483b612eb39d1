/*
 * usage: step [-e] [-n STEPS] PREFIX PROGRAM [ARGUMENT]...; then compare.py [--misses] UNSPOOL
 * PREFIX
 *
 * Single-steps a program and its threads from the first instruction, with an empty environment, and
 * dumps each distinct instruction once. Writes PREFIX.data (a perf.data file), PREFIX.vdso and
 * PREFIX.truth (see shadow.h). -n kills the program after so many steps. Children aren't followed.
 * -e lets the loader run freely up to the program's entry point.
 * It is built from this folder's C files and one in cpus/.
 * A guest's dumps need compare.py's --symfs: a folder with links named share, lib and usr.
 */
#include "tests/accuracy/step/dump.h"
#include "tests/accuracy/step/shadow.h"

#include <elf.h>
#include <err.h>
#include <inttypes.h>
#include <sched.h>
#include <search.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

struct thread {
	struct cpu cpu;
	struct shadow shadow;
	bool entering_handler;
};

/* The code just after clone has two truths: that of the new thread, which has no caller, counts
 * too. */
struct instruction {
	unsigned long pc;
	enum operation operation;
	bool dumped_with_caller, dumped_alone;
};

struct stepper {
	struct dump dump;
	FILE *truth;
	VECTOR(struct thread) threads;
	bool maps_are_current;
};

static void *instructions;

static int compare_instructions(const void *left, const void *right)
{
	const struct instruction *a = left, *b = right;

	return (a->pc > b->pc) - (a->pc < b->pc);
}

static struct instruction *find_instruction(unsigned long pc)
{
	struct instruction **known =
		tfind(&(struct instruction){.pc = pc}, &instructions, compare_instructions);

	return known ? *known : NULL;
}

static bool is_dumped(unsigned long pc)
{
	const struct instruction *known = find_instruction(pc);

	return known && known->dumped_with_caller && !known->dumped_alone;
}

static struct instruction *next_instruction(const struct cpu *cpu)
{
	struct instruction *known = find_instruction(cpu->pc);

	if (known)
		return known;

	struct instruction *new = malloc(sizeof(*new));

	if (new)
		*new = (struct instruction){.pc = cpu->pc, .operation = cpu_next_operation(cpu)};
	if (!new || !tsearch(new, &instructions, compare_instructions))
		err(1, "cannot keep an instruction");
	return new;
}

/* Dumps the thread's next instruction if it is new, and says what it does. */
static enum operation visit(struct stepper *stepper, struct thread *thread)
{
	struct instruction *next = next_instruction(&thread->cpu);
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
			 (struct thread){.cpu = {.pid = stepper->dump.pid, .tid = tid},
					 .shadow.truth = stepper->truth}))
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
	while (fgets(line, sizeof(line), status) && sscanf(line, "SigCgt: %" SCNx64, &caught) != 1)
		continue;
	fclose(status);
	return caught >> (signal - 1) & 1;
}

static void after_step(struct stepper *stepper, struct thread *thread)
{
	struct cpu *cpu = &thread->cpu;

	if (!cpu_refresh(cpu))
		return;
	do {
		if (thread->entering_handler)
			shadow_enter_handler(&thread->shadow, cpu);
		else if (cpu->pc != cpu->last_pc)
			shadow_follow(&thread->shadow, cpu, cpu_operation_done(cpu, cpu->next));
		thread->entering_handler = false;
		stepper->maps_are_current &= cpu->next != OPERATION_SYSTEM_CALL;
		cpu->next = visit(stepper, thread);
		cpu->last_pc = cpu->pc;
		cpu->last_sp = cpu->sp;
	} while (cpu_emulate(cpu));
}

/* Returns the signal to pass on. A new thread announces itself with SIGSTOP. */
static int handle_stop(struct stepper *stepper, struct thread *thread, int status)
{
	int signal = WSTOPSIG(status), event = status >> 16;

	if (event == PTRACE_EVENT_EXEC)
		errx(1, "the program ran another; step that one instead");
	if (event)
		return 0;
	if (signal == SIGTRAP || signal == SIGSTOP) {
		after_step(stepper, thread);
		return 0;
	}
	thread->entering_handler |= has_handler(thread->cpu.tid, signal);
	return signal;
}

/* Returns the program's wait status, or 0 if the steps ran out. */
static int run(struct stepper *stepper, pid_t pid, int status, uint64_t steps)
{
	for (pid_t tid = pid; steps--; tid = waitpid(-1, &status, __WALL)) {
		if (tid < 0)
			err(1, "cannot wait");
		if (WIFSTOPPED(status)) {
			struct thread *thread = find_thread(stepper, tid);

			cpu_step(&thread->cpu, handle_stop(stepper, thread, status), is_dumped);
		} else if (tid == pid) {
			return status;
		}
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

static unsigned long entry_point(pid_t pid)
{
	unsigned long pair[2] = {0};
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/auxv", pid);

	FILE *vector = fopen(path, "re");

	if (!vector)
		err(1, "%s", path);
	while (fread(pair, sizeof(pair), 1, vector) == 1 && pair[0] != AT_ENTRY)
		continue;
	fclose(vector);
	return pair[1] & ~1UL; /* the Thumb bit */
}

static void run_to_entry(pid_t pid)
{
	unsigned long entry = entry_point(pid),
		      original = cpu_peek(&(struct cpu){.tid = pid}, entry);
	int status;

	if (ptrace(PTRACE_POKETEXT, pid, entry, cpu_illegal_word) < 0 ||
	    ptrace(PTRACE_CONT, pid, 0, 0) < 0 || waitpid(pid, &status, 0) < 0 ||
	    WSTOPSIG(status) != SIGILL || ptrace(PTRACE_POKETEXT, pid, entry, original) < 0)
		errx(1, "cannot stop at the entry point");
}

int main(int argc, char **argv)
{
	struct stepper stepper = {0};
	uint64_t steps = UINT64_MAX;
	bool skips_loader = false;
	int option, status;

	while ((option = getopt(argc, argv, "+en:")) == 'e' || option == 'n') {
		skips_loader |= option == 'e';
		steps = option == 'n' ? strtoull(optarg, NULL, 10) : steps;
	}
	if (option != -1 || argc - optind < 2)
		errx(2, "usage: step [-e] [-n STEPS] PREFIX PROGRAM [ARGUMENT]...");
	stay_on_this_processor();

	pid_t pid = start(argv + optind + 1, &status);

	if (skips_loader)
		run_to_entry(pid);
	dump_open(&stepper.dump, argv[optind], pid);
	stepper.truth = create_output(argv[optind], "truth");
	status = run(&stepper, pid, status, steps);
	dump_close(&stepper.dump);
	close_output(stepper.truth);
	vector_for_each (thread, &stepper.threads) {
		free(thread->shadow.stack.items);
		free(thread->shadow.lost_maps.items);
	}
	free(stepper.threads.items);
	tdestroy(instructions, free);
	if (status)
		errx(1, "%s failed with wait status %#x", argv[optind + 1], status);
	return 0;
}
