/* Waits in a function that gcc splits in two, above the stale frames of an earlier call. */
#include "testdata/programs/program.h"

#include <alloca.h>
#include <stdlib.h>
#include <unistd.h>

static volatile int count;

/* NOLINTNEXTLINE(misc-no-recursion) */
FRAME static void litter(int depth)
{
	if (depth)
		litter(depth - 1);
	count++;
}

FRAME __attribute__((cold)) static void rarely(void)
{
	count++;
}

FRAME static void use(const char *room)
{
	count += room != NULL;
}

FRAME static void grows(int size)
{
	char *room = NULL;

	litter(60);
	if (size > 16) {
		rarely();
		room = alloca(size);
		rarely();
	}
	pause();
	use(room);
}

/* Only the jump table leads to the cold part. */
FRAME static void grows_in_case(int size)
{
	char *room = NULL;

	litter(60);
	switch (size & 7) {
	case 0:
		rarely();
		room = alloca(size);
		rarely();
		break;
	case 1:
		count += 3;
		break;
	case 2:
		count *= 5;
		break;
	case 3:
		count ^= 7;
		break;
	case 4:
		count -= 9;
		break;
	case 5:
		count |= 11;
		break;
	case 6:
		count &= 13;
		break;
	case 7:
		count /= 15;
		break;
	}
	pause();
	use(room);
}

FRAME static void stays(int size)
{
	litter(60);
	if (size > 16) {
		rarely();
		if (size > 100)
			pause();
		rarely();
	}
	pause();
	use(NULL);
}

FRAME static void passes_on(int size)
{
	stays(size);
}

int main(int argc, char **argv)
{
	if (argc != 3 || write(1, "\n", 1) != 1)
		return 1;

	const int size = (int)strtol(argv[2], NULL, 10);

	if (*argv[1] == 'g')
		grows(size);
	else if (*argv[1] == 'c')
		grows_in_case(size);
	else
		passes_on(size);
	return count;
}
