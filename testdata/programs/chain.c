/*
 * A plain chain of calls, one of them inlined.
 * expect: MAIN;outer;middle;inner
 */
#include "program.h"

FRAME static void inner(void)
{
	BURN();
}

__attribute__((always_inline)) static inline void middle(void)
{
	inner();
	NO_TAIL_CALL();
}

FRAME static void outer(void)
{
	middle();
	NO_TAIL_CALL();
}

int main(void)
{
	outer();
	return 0;
}
