#include "capture/system/host.h"

#include "capture/arch/arch.h"
#include "capture/system/proc.h"

/* What the recorder's time namespace adds to its clock, and not to that of BPF or perf. */
static int64_t clock_offset_ns;

static uint64_t read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

int host_set_clock(struct unspool_error *error)
{
	return proc_clock_offset((uint32_t)getpid(), &clock_offset_ns, error);
}

uint64_t host_now(void)
{
	return read_clock(HOST_CLOCK) - (uint64_t)clock_offset_ns;
}

uint64_t host_clock_base(void)
{
	return read_clock(CLOCK_REALTIME) - host_now();
}

struct recording host_describe(struct utsname *names, const char *recorder)
{
	const struct host_arch *arch = host_arch();

	uname(names);
	return (struct recording){.machine = host_machine()->id,
				  .page_size = (uint32_t)getpagesize(),
				  .pac_known = arch->signature_mask,
				  .pac_mask = arch->signature_mask ? arch->signature_mask() : 0,
				  .clock_base_ns = host_clock_base(),
				  .kernel_release = names->release,
				  .host = names->nodename,
				  .recorder = recorder};
}
