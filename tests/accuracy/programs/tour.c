/* Runs once through the shapes of frame and the changes of control that C programs have. */
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define OPAQUE __attribute__((noinline))

static volatile int sink, three = 3;
static jmp_buf plain_target;
static sigjmp_buf signal_target;

OPAQUE static void touch(void *memory)
{
	__asm__ volatile("" : : "r"(memory) : "memory");
}

OPAQUE static int recurse(int depth)
{
	return depth < 2 ? depth + sink : recurse(depth - 1) * 3 + recurse(depth - 2);
}

OPAQUE static int tail_call(int depth)
{
	return recurse(depth + 1);
}

OPAQUE static void large_frame(void)
{
	char page[9000];

	touch(page);
}

OPAQUE static void variable_frame(int size)
{
	touch(alloca(size));
	sink++;
}

OPAQUE static void realigned_frame(int size)
{
	_Alignas(64) char aligned[64];
	char variable[size];

	touch(aligned);
	touch(variable);
}

OPAQUE static int sum(int count, ...)
{
	va_list arguments;
	int total = 0;

	va_start(arguments, count);
	while (count--)
		total += va_arg(arguments, int);
	va_end(arguments);
	return total;
}

OPAQUE static int choose(int choice)
{
	switch (choice) {
	case 0:
		return sum(9, 1, 2, 3, 4, 5, 6, 7, 8, sink) + 1;
	case 1:
		return tail_call(three);
	case 2:
		large_frame();
		return sink;
	case 3:
		variable_frame(100 * three);
		return 3;
	case 4:
		realigned_frame(10 * three);
		return 4;
	default:
		return 0;
	}
}

static int compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

OPAQUE static void use_library(void)
{
	int numbers[] = {5, three, 9, 1, 7};
	char text[64];
	struct timespec now;

	qsort(numbers, 5, sizeof(*numbers), compare);
	clock_gettime(CLOCK_MONOTONIC, &now);
	snprintf(text, sizeof(text), "%.2f %d %s", three / 7.0, numbers[0], "text");

	char *copy = strdup(text);

	if (!copy)
		abort();
	sink = (int)strtod(copy, NULL);
	puts(copy);
	free(copy);
}

OPAQUE __attribute__((noreturn)) static void jump_out(void)
{
	longjmp(plain_target, 1);
}

static void inner_handler(int number)
{
	sink = recurse(number % 4);
}

static void outer_handler(int number)
{
	raise(SIGUSR2);
	sink = number;
}

static void escaping_handler(int number)
{
	siglongjmp(signal_target, number);
}

OPAQUE static int load(const volatile int *address)
{
	return *address;
}

OPAQUE static void change_control(void)
{
	signal(SIGUSR1, outer_handler);
	signal(SIGUSR2, inner_handler);
	signal(SIGSEGV, escaping_handler);
	if (!setjmp(plain_target))
		jump_out();
	raise(SIGUSR1);
	if (!sigsetjmp(signal_target, 1))
		sink = load((int *)(long)(three + 1));
}

static void *thread_main(void *argument)
{
	sink = choose(1);
	return argument;
}

static void at_exit(void)
{
	sink = recurse(2);
}

__attribute__((constructor)) static void before_main(void)
{
	atexit(at_exit);
}

int main(void)
{
	pthread_t thread;

	for (int choice = 0; choice < 2 * three; choice++)
		sink = choose(choice);
	use_library();
	change_control();
	return pthread_create(&thread, NULL, thread_main, NULL) || pthread_join(thread, NULL);
}
