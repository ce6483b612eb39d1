/* Calls two functions whose first instructions the kernel treats differently under a uprobe. */
#include "testdata/programs/program.h"

FRAME int stepped(int number)
{
	return number + 1;
}

/* It starts with a push. */
FRAME int emulated(int number)
{
	return stepped(number) ^ number;
}

int main(void)
{
	for (int i = 0; i < 50000; i++)
		emulated(i);
	return 0;
}
