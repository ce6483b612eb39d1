/*
 * A call as a function's last instruction: the return address lies outside the caller.
 * expect: MAIN;ends_in_call;never_returns
 */
#include "program.h"

#include <unistd.h>

FRAME _Noreturn static void never_returns(void)
{
	BURN();
	_exit(0);
}

FRAME static void ends_in_call(void)
{
	never_returns();
}

int main(void)
{
	ends_in_call();
	return 1;
}
