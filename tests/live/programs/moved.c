/* moved TENTHS: puts a copy in the place of its text, as servers do for huge pages, and spins. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

extern char _init[], etext[]; /* NOLINT(bugprone-reserved-identifier) */

static __attribute__((noinline)) void spin(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		;
}

int main(int argc, char **argv)
{
	size_t page = (size_t)getpagesize();
	char *start = _init - (uintptr_t)_init % page;
	size_t size = ((size_t)(etext - start) + page - 1) / page * page;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (argc != 2 || copy == MAP_FAILED ||
	    mremap(memcpy(copy, start, size), size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) !=
		    start ||
	    mprotect(start, size, PROT_READ | PROT_EXEC))
		return 1;
	printf("%d\n", getppid());
	fflush(stdout);
	for (clock_t end = strtol(argv[1], NULL, 10) * CLOCKS_PER_SEC / 10; clock() < end;)
		spin();
	return 0;
}
