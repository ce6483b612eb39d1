/* Holds a command still, through ptrace, at the points where its start-up has mapped a file. */
#ifndef CAPTURE_TRIGGERS_STARTUP_H
#define CAPTURE_TRIGGERS_STARTUP_H

#include "formats/base/common.h"

/* Returns whether it has seen enough. It runs in a copy of the recorder. */
typedef bool startup_handler(const void *context, uint32_t pid);

/*
 * Returns at once. The handler is called after the process's next exec, and whenever its dynamic
 * loader is done with a file, until other code makes a system call. It never is if the process
 * may not be traced.
 */
void startup_watch(uint32_t pid, startup_handler *handler, const void *context);

#endif
