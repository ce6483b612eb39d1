/* Does what its first argument names, for triggers to catch. */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier) */

#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, used)) static
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

unsigned short shop_sale_semaphore __attribute__((section(".probes")));
int stock = -7;
static long count;

FRAME void hit(long number, const char *text)
{
	KEEP(number);
	KEEP(text);
}

/* Calls through these keep to the calling convention. */
static void (*volatile call_hit)(long, const char *) = hit;

FRAME void *hits(void *unused)
{
	char text[32];

	for (long i = 0; i < count; i++) {
		snprintf(text, sizeof(text), "hit %ld", i);
		call_hit(i, text);
	}
	return unused;
}

FRAME void twelve(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,
		  long k, long l)
{
	KEEP(a + b + c + d + e + f + g + h + i + j + k + l);
}

static typeof(twelve) *volatile call_twelve = twelve;

FRAME void *arguments(void *unused)
{
	call_twelve(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, -12);
	return unused;
}

static void in_thread(void *(*function)(void *))
{
	pthread_t thread;

	pthread_create(&thread, NULL, function, NULL);
	pthread_join(thread, NULL);
}

/* Once in a child that exits, in a thread, before an exec, and after it. */
FRAME void *family(void *unused)
{
	if (!fork()) {
		/* Some arm64 CPUs hide from BPF the stack pages that a child has not touched. */
		(void)*(char *volatile *)__environ;
		hits(NULL);
		_exit(0);
	}
	wait(NULL);
	in_thread(hits);
	hits(NULL);
	execl("/proc/self/exe", "probed", "hits", "1", NULL);
	return unused;
}

FRAME void *steered(void *unused)
{
	puts("ready");
	fflush(stdout);
	getchar();
	return family(unused);
}

FRAME void *sales(void *unused)
{
	char fruit[] = "pear";

	if (shop_sale_semaphore) {
		STAP_PROBE3(shop, sale, count, &fruit[0], stock);
		STAP_PROBE2(shop, sale, 42, &fruit[1]);
	}
	return unused;
}

FRAME void *opens(void *unused)
{
	/* So far from other constants that its page is not in memory. */
	static const struct {
		char before[1 << 17], path[16], after[1 << 17];
	} constant = {.path = "/no/such/file"};

	KEEP(openat(-5, constant.path, O_RDONLY));
	return unused;
}

FRAME void *nap(void *unused)
{
	usleep(count * 1000);
	KEEP(unused);
	return unused;
}

FRAME void *forever(void *unused)
{
	pause();
	KEEP(unused);
	return unused;
}

FRAME void *naps(void *unused)
{
	pthread_t thread;

	pthread_create(&thread, NULL, forever, NULL);
	nap(NULL);
	hits(NULL);
	return unused;
}

FRAME void *crash(void *pointer)
{
	*(volatile int *)pointer = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
	return pointer;
}

FRAME void *crash_in_thread(void *unused)
{
	in_thread(crash);
	return unused;
}

FRAME void *overflow(void *outer) /* NOLINT(misc-no-recursion) */
{
	char room[1000];

	KEEP(room);
	if (count)
		overflow(room);
	KEEP(outer);
	return NULL;
}

FRAME void *overflow_in_thread(void *unused)
{
	in_thread(overflow);
	return unused;
}

FRAME void *terminate(void *unused)
{
	KEEP(kill(getpid(), SIGTERM));
	return unused;
}

/* Prints the cookie that inotify gives a rename. */
FRAME void *renames(void *unused)
{
	_Alignas(struct inotify_event) char events[256];
	int watcher = inotify_init();

	close(creat("before", 0600));
	inotify_add_watch(watcher, ".", IN_MOVED_FROM);
	if (rename("before", "after") == 0 && read(watcher, events, sizeof(events)) > 0)
		printf("%#x\n", ((struct inotify_event *)events)->cookie);
	return unused;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
extern char __executable_start[];

/* Sets a return probe on its own function, as another tracer might. */
FRAME void *returns(void *unused)
{
	char type[16] = "";
	struct perf_event_attr attr = {.size = sizeof(attr),
				       .config = 1,
				       .uprobe_path = (uintptr_t) "/proc/self/exe",
				       .probe_offset =
					       (uintptr_t)hits - (uintptr_t)__executable_start};

	if (read(open("/sys/bus/event_source/devices/uprobe/type", O_RDONLY), type, 15) < 0)
		exit(1);
	attr.type = strtoul(type, NULL, 10);
	if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0)
		exit(1);
	KEEP(hits(NULL));
	return unused;
}

static void plain(void)
{
	KEEP(1);
}

static void fancy(void)
{
	KEEP(2);
}

__attribute__((used)) static void (*choose(void))(void)
{
	return stock < 0 ? fancy : plain;
}

void chosen(void) __attribute__((ifunc("choose")));

FRAME void *indirect(void *unused)
{
	chosen();
	return unused;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void *(*run)(void *);
	} modes[] = {
		{"hits", hits},		  {"arguments", arguments},
		{"family", family},	  {"steered", steered},
		{"sales", sales},	  {"opens", opens},
		{"naps", naps},		  {"forever", forever},
		{"crash", crash},	  {"crash_in_thread", crash_in_thread},
		{"overflow", overflow},	  {"overflow_in_thread", overflow_in_thread},
		{"terminate", terminate}, {"renames", renames},
		{"indirect", indirect},	  {"returns", returns},
	};

	count = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(modes[0]); i++)
		if (!strcmp(argv[1], modes[i].name))
			return modes[i].run(NULL) != NULL;
	return 2;
}
