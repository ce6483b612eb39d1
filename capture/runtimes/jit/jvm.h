/* Asks a running JVM to write its perf map, as `jcmd PID Compiler.perfmap` does. */
#ifndef CAPTURE_RUNTIMES_JIT_JVM_H
#define CAPTURE_RUNTIMES_JIT_JVM_H

#include "formats/base/error.h"

struct jvm {
	uint32_t pid, own_pid; /* the second is its number in its own namespace */
	int folder;	       /* its /tmp */
};

/* All zeroes is one that hasn't been asked. */
struct jvm_asking {
	uint64_t due_ns, pause_ns;
	unsigned signals;
	bool has_socket, has_trigger;
	int socket;
};

/* Takes the next step, if it is time to, without waiting. The questions come ever more seldom. */
int jvm_advance(struct jvm_asking *asking, struct jvm jvm, struct unspool_error *error);

/* Asks now, and waits a moment for the answer. */
int jvm_ask(struct jvm_asking *asking, struct jvm jvm, struct unspool_error *error);

void jvm_stop(struct jvm_asking *asking, struct jvm jvm);

#endif
