/*
 * own_sample HOW COMMAND...: a small debugger for x86-64. It runs the command until that gets
 * SIGUSR1, copies its registers and memory, and prints what libunspool makes of them.
 *
 * HOW is "all", "stack" for only that memory, "holes" to leave out each page in turn, or "write"
 * for a spool file on standard output.
 */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unspool.h>

#define LIMIT 1024
#define PAGE 4096

static struct unspool_map maps[LIMIT];
static struct unspool_span spans[LIMIT], holed[LIMIT + 1];
static size_t map_count, span_count;
static struct unspool_error error;

static int check(int status)
{
	if (status < 0)
		errx(1, "%s", error.message);
	return status;
}

static pid_t run_until_signal(char **command)
{
	pid_t pid = fork();
	int status;

	if (!pid) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execvp(*command, command);
		_exit(127);
	}
	while (waitpid(pid, &status, 0) == pid && WIFSTOPPED(status)) {
		long signal = WSTOPSIG(status);

		if (signal == SIGUSR1)
			return pid;
		ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_EXITKILL);
		ptrace(PTRACE_CONT, pid, 0, signal == SIGTRAP ? 0 : signal);
	}
	errx(1, "%s ended without SIGUSR1", *command);
}

/* With an address, only the memory around that. */
static void copy_process(pid_t pid, uint64_t address)
{
	char line[4200], mode[5];

	snprintf(line, sizeof(line), "/proc/%d/mem", pid);

	int memory = open(line, O_RDONLY), path;

	snprintf(line, sizeof(line), "/proc/%d/maps", pid);

	FILE *file = fopen(line, "r");

	while (map_count < LIMIT && fgets(line, sizeof(line), file)) {
		struct unspool_map *map = &maps[map_count++];

		line[strlen(line) - 1] = 0;
		sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n", &map->start,
		       &map->end, mode, &map->offset, &path);
		map->path = strdup(line + path);
		map->executable = mode[2] == 'x';

		size_t size = map->end - map->start;

		if (mode[0] != 'r' || (address && address - map->start >= size))
			continue;

		void *data = malloc(size);

		spans[span_count] = (struct unspool_span){map->start, size, data};
		if (data && pread(memory, data, size, (off_t)map->start) == (ssize_t)size)
			span_count++;
		else
			free(data);
	}
	fclose(file);
}

static void print(const struct unspool_stack *stack, bool with_variables)
{
	const struct unspool_variable *variables;
	const struct unspool_frame *frames;

	for (int i = check(unspool_frames(stack, 0, stack->step_count, &frames, &error)); i--;) {
		int count =
			with_variables ? check(unspool_variables(stack, i, &variables, &error)) : 0;

		if (frames[i].runtime)
			printf("%s:%s:%u", frames[i].runtime, frames[i].function, frames[i].line);
		else
			printf("%s%s", frames[i].jit ? "jit:" : "", frames[i].function ?: "?");
		for (int k = 0; k < count && variables[k].argument; k++)
			printf(" %s=%s", variables[k].name, variables[k].value ?: "?");
		putchar(';');
	}
	puts(unspool_stop_name(stack->stop));
}

static void print_with_holes(struct unspool_process *process, struct unspool_sample sample)
{
	const struct unspool_stack *stack;

	sample.spans = holed;
	sample.span_count++;
	for (size_t i = 0; i < span_count; i++) {
		memcpy(holed, spans, (i + 1) * sizeof(*spans));
		memcpy(holed + i + 1, spans + i, (span_count - i) * sizeof(*spans));
		for (holed[i].size = 0; holed[i + 1].size; holed[i].size += PAGE) {
			holed[i + 1].address += PAGE;
			holed[i + 1].data = (const char *)holed[i + 1].data + PAGE;
			holed[i + 1].size -= PAGE;
			check(unspool_unwind(process, &sample, &stack, &error));
			print(stack, false);
		}
	}
}

static void write_spool(struct unspool *session, const struct unspool_sample *sample)
{
	const struct unspool_pack_options options = {.size = sizeof(options),
						     .embed = UNSPOOL_EMBED_NONE};
	struct unspool_writer *writer;

	check(unspool_writer_new(session, 1, sample->machine, &options, &writer, &error));
	check(unspool_writer_set_maps(writer, sample->pid, maps, map_count, &error));
	check(unspool_writer_add(writer, sample, &error));
	check(unspool_writer_finish(writer, &error));
	unspool_writer_free(writer);
}

int main(int count, char **words)
{
	const struct unspool_options options = {.size = sizeof(options),
						.flags = UNSPOOL_LAZY_FRAMES};
	const pid_t pid = run_until_signal(words + 2);
	struct user_regs_struct registers;
	const struct unspool_stack *stack;
	struct unspool_process *process;
	struct unspool *session;
	char perf_map[32];

	(void)count;
	ptrace(PTRACE_GETREGS, pid, 0, &registers);
	copy_process(pid, strcmp(words[1], "stack") ? 0 : registers.rsp);
	kill(pid, SIGKILL);

	const struct unspool_sample sample = {
		.pid = pid,
		.tid = pid,
		.machine = EM_X86_64,
		.registers = {.layout = UNSPOOL_REGISTERS_ELF,
			      .values = {&registers, sizeof(registers) / 8}},
		.thread_pointer = registers.fs_base,
		.spans = spans,
		.span_count = span_count};

	check(unspool_new(&options, &session, &error));
	check(unspool_process_new(session, maps, map_count, &process, &error));
	check(unspool_unwind(process, &sample, &stack, &error));
	if (!strcmp(words[1], "holes"))
		print_with_holes(process, sample);
	else if (!strcmp(words[1], "write"))
		write_spool(session, &sample);
	else
		print(stack, true);
	unspool_process_free(process);
	unspool_free(session);
	snprintf(perf_map, sizeof(perf_map), "/tmp/perf-%d.map", pid);
	unlink(perf_map);
}
