/*
 * Runs several test programs in turn, so that one recording covers them all. Each is compiled with
 * -Dmain=NAME_main. With an argument, it runs parked.c alone.
 */
#include "program.h"

int chain_main(void), threads_main(void), signal_main(void), vdso_main(void), realigned_main(void),
	noreturn_main(void), parked_main(void);

int main(int argc, char **argv)
{
	int status = argc > 1 ? parked_main()
			      : chain_main() || threads_main() || signal_main() || vdso_main() ||
					realigned_main() || noreturn_main();

	(void)argv;
	NO_TAIL_CALL();
	return status;
}
