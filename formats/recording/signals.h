/* What a signal's siginfo_t means. Every machine that is unwound has the same numbers. */
#ifndef FORMATS_RECORDING_SIGNALS_H
#define FORMATS_RECORDING_SIGNALS_H

#include "formats/base/cursor.h"
#include "formats/types.h"

#include <signal.h>

/* Those whose default action is to dump core. Bit N - 1 stands for signal N. */
#define CORE_SIGNALS                                                                             \
	((BIT(SIGQUIT) | BIT(SIGILL) | BIT(SIGTRAP) | BIT(SIGABRT) | BIT(SIGBUS) | BIT(SIGFPE) | \
	  BIT(SIGSEGV) | BIT(SIGXCPU) | BIT(SIGXFSZ) | BIT(SIGSYS)) >>                           \
	 1)

struct unspool_siginfo signal_info_read(struct cursor bytes, size_t word_size);

struct unspool_signal_cause signal_cause(const struct unspool_sample *sample);

/* From a name in either case, with or without SIG, or a number. 0 if it is none. */
int signal_from_name(const char *name);

#endif
