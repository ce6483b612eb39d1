/* Crashes with pointers to its arguments and its environment, in the way that argv[1] names. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <ucontext.h>
#include <unistd.h>

#define STACK_SIZE 32768

static char *argument;

static void crash(void)
{
	char *value = getenv("SECRET");
	char *volatile pointers[] = {argument, value, value + 300, value - strlen("SECRET="),
				     strdup("the program's own")};

	*(volatile char *)8 = *pointers[0];
}

static void *in_thread(void *unused)
{
	crash();
	return unused;
}

static void in_handler(int signal)
{
	(void)signal;
	crash();
}

/* Tells the kernel of another place for the arguments and the environment, as lxc does. */
static void move_text(char **argv)
{
	static char text[16];
	const unsigned long at = (unsigned long)text, heap = (unsigned long)sbrk(0);
	struct prctl_mm_map map = {.start_code = at,
				   .end_code = at + 1,
				   .start_data = at,
				   .end_data = at,
				   .start_brk = heap,
				   .brk = heap,
				   .start_stack = (unsigned long)(argv - 1),
				   .arg_start = at,
				   .arg_end = at + 1,
				   .env_start = at + 1,
				   .env_end = at + 2,
				   .exe_fd = -1};

	if (prctl(PR_SET_MM, PR_SET_MM_MAP, &map, sizeof(map), 0) < 0)
		exit(1);
}

int main(int argc, char **argv)
{
	char stack[STACK_SIZE];
	ucontext_t context;
	pthread_t thread;

	argument = argv[argc - 1];
	if (!strcmp(argv[1], "thread")) {
		pthread_create(&thread, NULL, in_thread, NULL);
		pthread_join(thread, NULL);
	} else if (!strcmp(argv[1], "handler")) {
		sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = STACK_SIZE}, NULL);
		sigaction(SIGUSR1,
			  &(struct sigaction){.sa_handler = in_handler, .sa_flags = SA_ONSTACK},
			  NULL);
		raise(SIGUSR1);
	} else if (!strcmp(argv[1], "coroutine")) {
		getcontext(&context);
		context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
		makecontext(&context, crash, 0);
		setcontext(&context);
	} else if (!strcmp(argv[1], "setenv")) {
		setenv("NEW", "1", 1);
		setenv("SECRET", getenv("SECRET") ?: "", 1);
	} else if (!strcmp(argv[1], "prctl")) {
		move_text(argv);
	} else if (!strcmp(argv[1], "title")) {
		/* As a server does to make room for one. The pointer is to the block before. */
		argument = strdup("title");
		for (char **setting = environ; *setting; setting++)
			*setting = strdup(*setting);
	}
	crash();
	return 0;
}
