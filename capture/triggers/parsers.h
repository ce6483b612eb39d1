/* A parser for each kind of event, which also finds the event on this machine. */
#ifndef CAPTURE_TRIGGERS_PARSERS_H
#define CAPTURE_TRIGGERS_PARSERS_H

#include "capture/triggers/trigger.h"

trigger_parser probe_signal, probe_syscall, probe_kernel_function, probe_tracepoint;
trigger_parser probe_function, probe_usdt, probe_allocators;

/* Takes the whole text: the timer, or one of perf's events. */
trigger_parser probe_counter;

/* Where the symbol starts in "PATH:SYMBOL", whatever comes before that; or NULL. */
const char *function_of_event(const char *text);

#define SYSCALL_NAME_SIZE 64

/* Each system call of this machine, then those of its 32-bit programs, with "" between; then false.
 */
bool syscall_name_at(size_t index, char name[static SYSCALL_NAME_SIZE]);

/* Ends the text at its last colon, and returns what followed. */
static inline char *split_last_field(char *text)
{
	char *colon = strrchr(text, ':');

	*colon = 0;
	return colon + 1;
}

#endif
