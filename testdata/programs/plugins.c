/*
 * Loads, runs and unloads each library named, so that they take turns at one address.
 * expect: MAIN;run_plugin;plugin_main;in_a
 * expect: MAIN;run_plugin;plugin_main;in_b
 */
#include "program.h"

#include <dlfcn.h>

FRAME static int run_plugin(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*entry)(void) = library ? (void (*)(void))dlsym(library, "plugin_main") : 0;

	if (!entry)
		return 1;
	entry();
	return dlclose(library);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (run_plugin(argv[i]))
			return 1;
	return 0;
}
