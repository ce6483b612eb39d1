/* Does what a tracer could upset, and prints what came of it. With the argument `crash', it aborts.
 */
#include <csetjmp>
#include <csignal>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <new>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define CALLED extern "C" __attribute__((noinline, used, weak))

static const size_t stack_size = 65536;
static ucontext_t scheduler, coroutines[2];
static int turn;

/* Every part runs through it, with something of its own to do. */
CALLED void pass(void (*action)())
{
	DTRACE_PROBE(delicate, pass);
	action();
	__asm__ volatile("");
}

CALLED void yield()
{
	swapcontext(&coroutines[turn], &scheduler);
}

CALLED void deposit()
{
	pass(yield);
	std::printf("deposit by %d\n", turn);
}

CALLED void withdraw()
{
	pass(yield);
	std::printf("withdrawal by %d\n", turn);
}

CALLED void use_coroutines()
{
	static char stacks[2][stack_size];

	for (int i = 0; i < 2; i++) {
		getcontext(&coroutines[i]);
		coroutines[i].uc_stack = {stacks[i], 0, stack_size};
		coroutines[i].uc_link = &scheduler;
		makecontext(&coroutines[i], i ? withdraw : deposit, 0);
	}
	for (int round = 0; round < 2; round++)
		for (turn = 0; turn < 2; turn++)
			swapcontext(&scheduler, &coroutines[turn]);
}

CALLED void use_exceptions()
{
	static std::jmp_buf way_out;
	static char *volatile block;
	int pair[] = {2, 1};

	try {
		pass([] { throw 1; });
	} catch (int) {
		std::puts("caught");
	}
	try {
		std::qsort(pair, 2, sizeof(int),
			   [](const void *, const void *) -> int { throw 2; });
	} catch (int) {
		std::puts("caught through the C library");
	}
	try {
		block = new char[size_t{1} << (sizeof(size_t) == 8 ? 60 : 31)];
	} catch (const std::bad_alloc &) {
		std::puts("caught bad_alloc");
	}
	if (!setjmp(way_out))
		pass([] { std::longjmp(way_out, 1); });
	std::printf("jumped, with %s\n", block ? "a block" : "no block");
}

static void *end_early(void *is_cancelled)
{
	pthread_cleanup_push([](void *) { std::puts("cleaned up"); }, nullptr);
	if (is_cancelled)
		pass([] { pause(); });
	else
		pass([] { pthread_exit(nullptr); });
	pthread_cleanup_pop(0);
	return nullptr;
}

CALLED void use_cancellation()
{
	pthread_t thread;

	pthread_create(&thread, nullptr, end_early, nullptr);
	pthread_join(thread, nullptr);
	pthread_create(&thread, nullptr, end_early, &thread);
	pthread_cancel(thread);
	pthread_join(thread, nullptr);
}

static void *take_signal(void *stack)
{
	const stack_t alternate = {stack, 0, stack_size};

	sigaltstack(&alternate, nullptr);
	pass([] { std::raise(SIGUSR1); });
	std::puts("after the signal");
	return nullptr;
}

/* The signal stack lies above the thread's own. */
CALLED void use_signal_stack()
{
	char stack[stack_size];
	struct sigaction action = {};
	pthread_t thread;

	action.sa_handler = [](int) { pass([] { std::puts("in the handler"); }); };
	action.sa_flags = SA_ONSTACK;
	sigaction(SIGUSR1, &action, nullptr);
	pthread_create(&thread, nullptr, take_signal, stack);
	pthread_join(thread, nullptr);
}

/* Any system call but the last kills the child. */
CALLED void use_seccomp()
{
	sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
			       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
			       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
			       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
	const sock_fprog filter = {sizeof(rules) / sizeof(*rules), rules};
	int status;

	if (!fork()) {
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
		if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0)
			_exit(1);
		pass([] {
			void *volatile block = std::malloc(32);

			std::free(block);
		});
		_exit(7);
	}
	wait(&status);
	std::printf("under seccomp: %#x\n", status);
}

static char bytes[4 << 20];

static void *drain(void *pipe_end)
{
	static char some[65536];

	while (read(*static_cast<int *>(pipe_end), some, sizeof(some)) > 0)
		usleep(200);
	return nullptr;
}

/* A signal, or a stop, would cut each of these calls short. */
CALLED void use_long_calls()
{
	const int random = open("/dev/urandom", O_RDONLY), events = epoll_create(1);
	int ends[2], whole = 0;
	epoll_event event;
	pthread_t reader;

	if (pipe(ends) < 0)
		return;
	pthread_create(&reader, nullptr, drain, ends);
	for (int i = 0; i < 2; i++)
		whole += (read(random, bytes, sizeof(bytes)) == sizeof(bytes)) +
			 (write(ends[1], bytes, sizeof(bytes)) == sizeof(bytes)) +
			 (epoll_wait(events, &event, 1, 10) == 0);
	close(ends[1]);
	pthread_join(reader, nullptr);
	close(ends[0]), close(random), close(events);
	std::printf("%d of 6 calls were whole\n", whole);
}

int main(int argc, char **argv)
{
	if (argc > 1 && !std::strcmp(argv[1], "crash"))
		pass(std::abort);
	use_coroutines();
	use_exceptions();
	use_cancellation();
	use_signal_stack();
	std::fflush(stdout);
	use_seccomp();
	use_long_calls();
	return 3;
}
