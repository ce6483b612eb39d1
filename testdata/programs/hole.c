/*
 * A 40 KB array that is never written, so that the stack has absent pages in its middle.
 * expect: MAIN;with_array;below_array
 */
#include "program.h"

FRAME static void below_array(void)
{
	BURN();
}

FRAME static void with_array(void)
{
	char untouched[40000];

	ESCAPE(untouched);
	below_array();
	ESCAPE(untouched);
}

int main(void)
{
	with_array();
	return 0;
}
