/*
 * A library for plugins.c. -DWORK names its function and -DPADDING sizes its frame.
 */
#include "program.h"

#ifndef PADDING
#define PADDING 16
#endif

FRAME static void WORK(void)
{
	BURN();
}

void plugin_main(void)
{
	char padding[PADDING];

	WORK();
	ESCAPE(padding);
}
