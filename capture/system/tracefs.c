#include "capture/system/tracefs.h"

#include "formats/base/common.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>

/* glibc has functions for these calls only from 2.36 on. */
int tracefs_open(void)
{
	if (access("/sys/kernel/tracing/events", F_OK) == 0)
		return open("/sys/kernel/tracing", O_PATH | O_CLOEXEC);

	AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
}
