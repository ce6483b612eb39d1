/*
 * Has a thread in each state that is hard to sample, named after the function that it is in. Writes
 * a line when all are there, and exits with 3 if a system call fails or is cut short.
 */
#include "../../../testdata/programs/program.h"

#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LARGE (1 << 20)
#define DEPTH 400

static pthread_barrier_t started;
static int there[2], back[2];
static volatile int forever = 1;

static void expect(int holds)
{
	if (!holds)
		_exit(3);
}

FRAME static void spin(void)
{
	while (forever)
		BURN();
}

FRAME static void starve(void)
{
	expect(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) == 0);
	while (forever)
		BURN();
}

FRAME static void read_much(void)
{
	static char bytes[LARGE];
	int fd = open("/dev/urandom", O_RDONLY);

	while (forever)
		expect(read(fd, bytes, LARGE) == LARGE);
}

FRAME static void write_much(void)
{
	static char bytes[LARGE];
	int ends[2];

	expect(pipe(ends) == 0);
	expect(write(ends[1], bytes, LARGE) == LARGE);
}

FRAME static void ping(void)
{
	for (char byte = 0; forever;)
		expect(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
}

FRAME static void pong(void)
{
	for (char byte; forever;)
		expect(read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1);
}

FRAME static void poll_nothing(void)
{
	expect(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1) > 0);
}

/* The parent is in state D until the child has gone. */
FRAME static void await_child(void)
{
	/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	if (vfork() == 0) {
		prctl(PR_SET_NAME, "child");
		prctl(PR_SET_PDEATHSIG, 9);
		syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
		_exit(0);
	}
	/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	expect(0);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
FRAME static void descend(int depth)
{
	volatile char room[1000];

	room[depth] = 0;
	if (depth)
		descend(depth - 1);
	else
		pause();
	expect(room[depth]);
}

FRAME static void go_deep(void)
{
	descend(DEPTH);
	expect(0);
}

/* Leaves frames behind that a search of the stack would take for those of the next call. */
/* NOLINTNEXTLINE(misc-no-recursion) */
FRAME static void litter(int depth)
{
	if (depth)
		litter(depth - 1);
	expect(forever);
}

FRAME static void wait_in_case(int which)
{
	volatile char unwritten[500];
	volatile int answer = 42;

	unwritten[0] = 0;
	switch (which) {
	case 0:
		getppid();
		break;
	case 1:
		getpid();
		break;
	case 2:
		sched_yield();
		break;
	case 3:
		answer = pause();
		break;
	case 4:
		getuid();
		break;
	case 5:
		getgid();
		break;
	default:
		break;
	}
	expect(answer == unwritten[0]);
}

FRAME static void wait_in_switch(void)
{
	litter(50);
	wait_in_case(2 + forever);
	expect(0);
}

FRAME static void wait_in_room(size_t size)
{
	volatile char *room = size ? alloca(size) : NULL;

	pause();
	expect(room == NULL);
}

FRAME static void wait_in_alloca(void)
{
	litter(50);
	wait_in_room(500 * (size_t)forever);
	expect(0);
}

/* syscall() has no frame, so on Arm and RISC-V only the link register tells who called it. */
FRAME static void wait_in_one_call(void)
{
	expect(syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0) > 0);
}

FRAME static void wait_in_two_calls(void)
{
	expect(syscall(SYS_getpid) > 0);
	expect(syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0) > 0);
}

FRAME static void wait_in_leaf(void)
{
	litter(50);
	wait_in_one_call();
	expect(0);
}

FRAME static void wait_in_either(void)
{
	wait_in_two_calls();
	expect(0);
}

static const struct role {
	const char *name;
	void (*play)(void);
} roles[] = {
	{"spin", spin},
	{"starve", starve},
	{"read_much", read_much},
	{"write_much", write_much},
	{"ping", ping},
	{"pong", pong},
	{"poll_nothing", poll_nothing},
	{"await_child", await_child},
	{"go_deep", go_deep},
	{"wait_in_switch", wait_in_switch},
	{"wait_in_alloca", wait_in_alloca},
	{"wait_in_leaf", wait_in_leaf},
	{"wait_in_either", wait_in_either},
};

FRAME static void *run(void *given)
{
	const struct role *role = given;

	prctl(PR_SET_NAME, role->name);
	pthread_barrier_wait(&started);
	role->play();
	expect(0);
	return NULL;
}

int main(void)
{
	const unsigned count = sizeof(roles) / sizeof(*roles);
	pthread_t thread;

	expect(pipe(there) == 0 && pipe(back) == 0);
	pthread_barrier_init(&started, NULL, count + 1);
	for (unsigned i = 0; i < count; i++)
		pthread_create(&thread, NULL, run, (void *)&roles[i]);
	pthread_barrier_wait(&started);
	puts("ready");
	fflush(stdout);
	pthread_join(thread, NULL);
	return 0;
}
