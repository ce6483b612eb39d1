/*
 * Several test programs in one, so that the stored dumps share one copy of the C library. Each is
 * compiled with -Dmain=NAME_main, and the first argument picks one.
 */
#include "program.h"

#include <string.h>

int chain_main(void), threads_main(void), signal_main(void), vdso_main(void), syscalls_main(void),
	deep_main(void), hole_main(void), realigned_main(void), noreturn_main(void),
	paced_main(void), forks_main(int argc, char **argv);

static const struct {
	const char *name;
	int (*run)(void);
} cases[] = {
	{"chain", chain_main}, {"threads", threads_main},     {"signal", signal_main},
	{"vdso", vdso_main},   {"syscalls", syscalls_main},   {"deep", deep_main},
	{"hole", hole_main},   {"realigned", realigned_main}, {"noreturn", noreturn_main},
	{"paced", paced_main},
};

int main(int argc, char **argv)
{
	int status = 2;

	if (argc < 2)
		return status;
	if (strcmp(argv[1], "forks") == 0)
		status = forks_main(argc - 1, argv + 1);
	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++)
		if (strcmp(argv[1], cases[i].name) == 0)
			status = cases[i].run();
	NO_TAIL_CALL();
	return status;
}
