/*
 * A child that lives on its parent's maps, and then runs the program named by the arguments.
 * expect: MAIN;in_child
 * expect: MAIN;in_parent
 */
#include "program.h"

#include <sys/wait.h>
#include <unistd.h>

FRAME static void in_child(void)
{
	BURN();
}

FRAME static void in_parent(void)
{
	BURN();
}

int main(int argc, char **argv)
{
	int status;

	if (argc < 2)
		return 2;
	if (fork() == 0) {
		TOUCH_STACK_TOP();
		in_child();
		execv(argv[1], argv + 1);
		_exit(1);
	}
	in_parent();
	return wait(&status) < 0 || status;
}
