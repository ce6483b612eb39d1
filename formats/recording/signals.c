#include "formats/recording/signals.h"

struct unspool_siginfo signal_info_read(struct cursor bytes, size_t word_size)
{
	struct unspool_siginfo info;

	cursor_u64(&bytes); /* the signal and an errno */
	info.code = (int32_t)cursor_uint(&bytes, word_size);
	info.word = cursor_uint(&bytes, word_size);
	info.known = !bytes.failed;
	return info;
}

/* A fault's codes count from 1. */
static const char *const fault_codes[][10] = {
	[SIGILL] = {"ILL_ILLOPC", "ILL_ILLOPN", "ILL_ILLADR", "ILL_ILLTRP", "ILL_PRVOPC",
		    "ILL_PRVREG", "ILL_COPROC", "ILL_BADSTK"},
	[SIGTRAP] = {"TRAP_BRKPT", "TRAP_TRACE", "TRAP_BRANCH", "TRAP_HWBKPT", "TRAP_UNK",
		     "TRAP_PERF"},
	[SIGBUS] = {"BUS_ADRALN", "BUS_ADRERR", "BUS_OBJERR", "BUS_MCEERR_AR", "BUS_MCEERR_AO"},
	[SIGFPE] = {"FPE_INTDIV", "FPE_INTOVF", "FPE_FLTDIV", "FPE_FLTOVF", "FPE_FLTUND",
		    "FPE_FLTRES", "FPE_FLTINV", "FPE_FLTSUB"},
	[SIGSEGV] = {"SEGV_MAPERR", "SEGV_ACCERR", "SEGV_BNDERR", "SEGV_PKUERR", "SEGV_ACCADI",
		     "SEGV_ADIDERR", "SEGV_ADIPERR", "SEGV_MTEAERR", "SEGV_MTESERR", "SEGV_CPERR"},
	[SIGSYS] = {"SYS_SECCOMP", "SYS_USER_DISPATCH"},
};

/* A sender's count down from 0. */
static const char *const sender_codes[] = {"SI_USER",	 "SI_QUEUE", "SI_TIMER", "SI_MESGQ",
					   "SI_ASYNCIO", "SI_SIGIO", "SI_TKILL"};

struct unspool_signal_cause signal_cause(const struct unspool_sample *sample)
{
	const struct unspool_siginfo info = sample->siginfo;
	const uint32_t code = (uint32_t)info.code;
	const int signal = sample->signal;
	struct unspool_signal_cause cause = {0};

	if (!info.known)
		return cause;
	if (info.code == SI_KERNEL)
		cause.signal_code = "SI_KERNEL";
	else if (-code < ARRAY_SIZE(sender_codes))
		cause.signal_code = sender_codes[-code];
	else if ((unsigned)signal < ARRAY_SIZE(fault_codes) && code <= ARRAY_SIZE(fault_codes[0]))
		cause.signal_code = fault_codes[signal][code - 1];
	cause.has_fault_address = info.code > 0 && info.code < SI_KERNEL &&
				  (unsigned)signal < ARRAY_SIZE(fault_codes) &&
				  fault_codes[signal][0];
	cause.fault_address = cause.has_fault_address ? info.word : 0;
	if (info.code == SI_USER || info.code == SI_QUEUE || info.code == SI_TKILL)
		cause.sender_pid = (uint32_t)info.word;
	return cause;
}

int signal_from_name(const char *name)
{
	char *end;

	name += strncasecmp(name, "SIG", 3) ? 0 : 3;

	long number = strtol(name, &end, 10);

	if (end != name)
		return !*end && number > 0 && number < NSIG ? (int)number : 0;
	for (int signal = 1; signal < NSIG; signal++)
		if (sigabbrev_np(signal) && !strcasecmp(name, sigabbrev_np(signal)))
			return signal;
	return strcasecmp(name, "IO") ? 0 : SIGIO;
}
