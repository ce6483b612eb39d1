/*
 * USDT probes, which probe_usdt finds, and their semaphores.
 *
 * The kernel raises a USDT semaphore in the first writable map of its page of the file. Where two
 * segments share that page, as with lld and mold, that is a stray copy while the file is being
 * loaded. So the recorder mends it: it copies the count to where the program reads it. The stray
 * copy soon becomes read-only, and so the kernel lowers the right one in the end.
 */
#ifndef CAPTURE_TRIGGERS_USDT_H
#define CAPTURE_TRIGGERS_USDT_H

#include "capture/triggers/binary.h"

/* Mends those that a process has mapped, as far as permitted. Returns whether that is all. */
bool semaphores_mend(const trigger_list *triggers, uint32_t pid);

/* Has them mended, through ptrace if allowed, before a command yet to exec runs its code. */
void semaphores_mend_at_start(const trigger_list *triggers, uint32_t pid);

#endif
