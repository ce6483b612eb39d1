/* A USDT probe behind a semaphore. With an argument, it first waits for that to be raised. */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier) */
#include <sys/sdt.h>
#include <unistd.h>

volatile unsigned short app_hit_semaphore __attribute__((section(".probes")));

int main(int count, char **arguments)
{
	(void)arguments;
	for (int i = 0; count > 1 && !app_hit_semaphore && i < 3000; i++)
		usleep(10000);
	for (int i = 0; i < 10; i++)
		if (app_hit_semaphore)
			STAP_PROBE1(app, hit, i);
	return 0;
}
