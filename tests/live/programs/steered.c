/*
 * Does as the lines on its standard input say, and answers each with "ok":
 *   thread      start a thread that spins
 *   child       start a process that spins until this one ends
 *   work        use half a second of CPU time
 *   churn       map code more often than a perf buffer can tell
 *   load PATH   load a library built from plugin.c
 *   call        call that library
 *   leave       end the main thread only
 */
#include "testdata/programs/program.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

FRAME static void *spin(void *unused)
{
	for (;;)
		BURN();
	return unused;
}

FRAME static void work(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;)
		for (int i = 0; i < 100000; i++)
			ESCAPE(&end);
}

static void churn(void)
{
	for (int i = 0; i < 20000; i++)
		munmap(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}

int main(void)
{
	void (*plugin)(void) = NULL;
	char line[4096];
	pthread_t thread;

	while (fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "\n")] = 0;
		if (!strcmp(line, "thread"))
			pthread_create(&thread, NULL, spin, NULL);
		if (!strcmp(line, "child") && !fork() && !prctl(PR_SET_PDEATHSIG, SIGKILL))
			spin(NULL);
		if (!strcmp(line, "work"))
			work();
		if (!strcmp(line, "churn"))
			churn();
		if (!strncmp(line, "load ", 5))
			plugin = (void (*)(void))dlsym(dlopen(line + 5, RTLD_NOW), "plugin_main");
		if (!strcmp(line, "call") && plugin)
			plugin();
		puts("ok");
		fflush(stdout);
		if (!strcmp(line, "leave"))
			pthread_exit(NULL);
	}
	return 0;
}
