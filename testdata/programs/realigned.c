/*
 * An over-aligned local and a variable-length array: gcc's rule for the frame reads memory.
 * expect: MAIN;realigned;below_realigned
 */
#include "program.h"

FRAME static void below_realigned(void)
{
	BURN();
}

FRAME static void realigned(int size)
{
	_Alignas(64) char aligned[64];
	char variable[size];

	ESCAPE(aligned);
	ESCAPE(variable);
	below_realigned();
	ESCAPE(variable);
}

int main(void)
{
	realigned(100);
	return 0;
}
