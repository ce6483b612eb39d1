/* Can't be stopped for a second and a half, as it waits for a child of vfork. */
#include <stdio.h>
#include <unistd.h>

int main(void)
{
	/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	if (vfork() == 0) {
		(void)!write(STDOUT_FILENO, "ready\n", 6);
		usleep(1500000);
		_exit(0);
	}
	/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	return 0;
}
