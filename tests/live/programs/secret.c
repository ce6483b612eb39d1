/*
 * Holds secrets in a local variable, in callee-saved registers and in a signal's saved registers.
 * They are the lower case of its three arguments, so that they are in no file.
 */
#include "testdata/programs/program.h"

#include <signal.h>
#include <stdint.h>
#include <string.h>

#define LOWER_CASE 0x2020202020202020

static uint64_t lower(const char *text)
{
	uint64_t word = 0;

	memcpy(&word, text, strnlen(text, sizeof(word)));
	return word | LOWER_CASE;
}

static FRAME void spin(int number)
{
	(void)number;
	BURN();
}

/* The asm keeps the compiler from making the word again after the call. */
static FRAME void hold_in_register(uint64_t word)
{
	__asm__ volatile("" : "+r"(word));
	spin(0);
	raise(SIGUSR1);
	__asm__ volatile("" : : "r"(word));
}

static FRAME void hold_in_saved_register(uint64_t word, const char *next)
{
	__asm__ volatile("" : "+r"(word));
	hold_in_register(lower(next));
	__asm__ volatile("" : : "r"(word));
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;

	uint64_t local = lower(argv[1]);

	ESCAPE(&local);
	signal(SIGUSR1, spin);
	hold_in_saved_register(lower(argv[2]), argv[3]);
	ESCAPE(&local);
	return 0;
}
