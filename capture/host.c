#include "capture/host.h"

static uint64_t read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

uint64_t host_now(void)
{
	return read_clock(HOST_CLOCK);
}

struct recording host_describe(struct utsname *names, const char *recorder)
{
	uname(names);
	return (struct recording){.machine = HOST_MACHINE,
				  .page_size = (uint32_t)getpagesize(),
				  .clock_base_ns = read_clock(CLOCK_REALTIME) - host_now(),
				  .kernel_release = names->release,
				  .host = names->nodename,
				  .recorder = recorder};
}
