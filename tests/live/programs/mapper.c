/*
 * Changes its maps, and calls getppid() so that it is sampled. The first argument picks how:
 *   swap N     loads ./plugin0.so and ./plugin1.so by turns; the call has the number as argument
 *   keep N     maps N pages of code from the top down, and calls through each and an earlier one
 *   up N       the same from the bottom up, and `scatter N` in no order
 *   drop N     maps and unmaps N pages, each at a new address, with a call now and then
 *   many N     loads ./copy0.so, ./copy1.so and so on, and calls through each
 *   reuse      runs two children with one pid, each with its own name for code at one address
 */
#include "testdata/programs/program.h"

#include <dlfcn.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define BASE 0x1000000000
#define STRIDE 0x20000L

typedef void caller(void (*)(void));

/* Sets up a frame, and calls its argument. */
#ifdef __x86_64__
static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
static const uint32_t code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif

static long truth;

FRAME static void hit(void)
{
	syscall(SYS_getppid, truth);
	NO_TAIL_CALL();
}

static caller *generate(long slot)
{
	char *page = mmap((void *)(BASE + slot * STRIDE), 1, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	return (caller *)page;
}

static long slot_of(const char *way, long turn, long turns)
{
	const long prime = 1000003;

	return !strcmp(way, "up")     ? turn
	       : !strcmp(way, "keep") ? turns - turn
				      : turn * prime % turns;
}

/* Leaves the recorder time, so that no record is lost. */
static void pace(long turn)
{
	if (turn % 50 == 0)
		usleep(2000);
}

static void *call_library(const char *stem, long number)
{
	char path[32];

	snprintf(path, sizeof(path), "./%s%ld.so", stem, number);

	void *library = dlopen(path, RTLD_NOW);

	truth = number;
	((caller *)dlsym(library, "entry"))(hit);
	return library;
}

/* For a PID namespace and a /tmp of its own. */
static void run_job(const char *name)
{
	pid_t pid = 500;
	struct clone_args wanted = {
		.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};

	if (syscall(SYS_clone3, &wanted, sizeof(wanted))) {
		wait(NULL);
		return;
	}

	caller *job = generate(0);
	FILE *names = fopen("/tmp/perf-500.map", "w");

	fprintf(names, "%p %zx %s\n", (void *)job, sizeof(code), name);
	fclose(names);
	for (int i = 0; i < 20; i++) {
		job(hit);
		usleep(25000);
	}
	_exit(0);
}

int main(int count, char **arguments)
{
	const char *way = arguments[1];
	long turns = count > 2 ? strtol(arguments[2], NULL, 10) : 0;

	hit();
	if (!strcmp(way, "swap"))
		getchar();
	for (long i = 0; i < turns; i++) {
		if (!strcmp(way, "swap")) {
			dlclose(call_library("plugin", i % 2));
			continue;
		}
		if (!strcmp(way, "drop")) {
			munmap((void *)generate(i), 1);
			if (i % 50 == 0)
				hit();
		} else if (!strcmp(way, "many")) {
			call_library("copy", i);
		} else {
			generate(slot_of(way, i, turns))(hit);
			((caller *)(BASE + slot_of(way, i / 2, turns) * STRIDE))(hit);
		}
		pace(i);
	}
	if (!strcmp(way, "reuse")) {
		run_job("first_job");
		run_job("second_job");
	}
	puts("done");
	fflush(stdout);
	getchar();
	hit();
	getchar();
	return 0;
}
