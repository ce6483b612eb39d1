/*
 * Runs several test programs in turn, so that one recording covers them all. Each is compiled with
 * -Dmain=NAME_main.
 */
#include "program.h"

int chain_main(void), threads_main(void), signal_main(void), vdso_main(void), realigned_main(void),
	noreturn_main(void);

int main(void)
{
	int status = chain_main() || threads_main() || signal_main() || vdso_main() ||
		     realigned_main() || noreturn_main();

	NO_TAIL_CALL();
	return status;
}
