/* The kernel's tracing file system. */
#ifndef CAPTURE_SYSTEM_TRACEFS_H
#define CAPTURE_SYSTEM_TRACEFS_H

/*
 * Returns a descriptor of its root, or -1 with errno set. Where it isn't mounted, it gets a mount
 * that no other process can see, and that ends with the descriptor.
 */
int tracefs_open(void);

#endif
