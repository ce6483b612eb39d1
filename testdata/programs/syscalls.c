/*
 * Spends its time in the kernel.
 */
#include "program.h"

#include <sys/syscall.h>
#include <unistd.h>

FRAME static void ask_kernel(void)
{
	for (long i = 0; i < ROUNDS / 200; i++)
		syscall(SYS_getppid);
}

int main(void)
{
	ask_kernel();
	return 0;
}
