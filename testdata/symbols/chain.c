#include "chain.h"

INLINE void middle(void)
{
	inner(); /* [middle] */
}

INLINE void rare(void)
{
	report_rarely(); /* [rare] */
	__asm__ volatile("nop");
}

__attribute__((noinline)) static void outer(int count)
{
	middle(); /* [outer] */
	if (count == 1)
		rare(); /* [cold] */
}

int main(int argc, char **argv)
{
	outer(argc);
	other_unit();
	return !argv;
}
