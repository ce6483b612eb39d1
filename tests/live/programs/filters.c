/* Runs BPF programs one after another, so that the kernel reuses their addresses. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define LENGTH 2000

/* The thread has the program's name while it runs it. */
static int run(int number)
{
	static struct bpf_insn program[LENGTH];
	char packet[64] = {0};
	union bpf_attr load = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
			       .insn_cnt = LENGTH,
			       .insns = (uintptr_t)program,
			       .license = (uintptr_t) "GPL"};

	for (int i = 0; i < LENGTH; i++)
		program[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_K | (i ? BPF_MUL : BPF_MOV),
					       .imm = 12345 + number};
	program[LENGTH - 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
	snprintf(load.prog_name, sizeof(load.prog_name), "filter_%d", number);
	prctl(PR_SET_NAME, load.prog_name);

	int fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	union bpf_attr test = {.test = {.prog_fd = (uint32_t)fd,
					.data_in = (uintptr_t)packet,
					.data_size_in = sizeof(packet),
					.repeat = 1000}};

	for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &test, sizeof(test.test)))
			return 1;
	close(fd);
	return usleep(150000);
}

int main(void)
{
	for (int number = 0; number < 6; number++)
		if (run(number))
			return 1;
	return 0;
}
