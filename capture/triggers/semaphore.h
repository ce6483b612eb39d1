/*
 * The kernel raises a USDT semaphore in the first writable map of its page of the file. Where two
 * segments share that page, as with lld and mold, that is a stray copy while the file is being
 * loaded. So the recorder mends it: it copies the count to where the program reads it. The stray
 * copy soon becomes read-only, and so the kernel lowers the right one in the end.
 */
#ifndef CAPTURE_TRIGGERS_SEMAPHORE_H
#define CAPTURE_TRIGGERS_SEMAPHORE_H

#include "capture/triggers/binary.h"

/*
 * If the semaphore at an address will need mending, notes it, and adds sites that tell when a
 * process has loaded the file. Call it after adding the probe's own site.
 */
int semaphore_watch(const struct binary *binary, struct trigger *trigger, uint64_t address,
		    struct unspool_error *error);

/* Mends those that a process has mapped, as far as permitted. Returns whether that is all. */
bool semaphores_mend(const trigger_list *triggers, uint32_t pid);

/* Has them mended before a command that is yet to exec runs any code of its own. */
void semaphores_mend_at_start(const trigger_list *triggers, uint32_t pid);

#endif
