#include "capture/system/host.h"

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

/* The bits of a return address that hold its signature. */
static uint64_t signature_mask(void)
{
#ifdef __aarch64__
	/* Bit 55 is clear in a user address. xpaclri does nothing on a CPU that doesn't sign. */
	const uint64_t all = ~BIT(55);
	register uint64_t stripped __asm__("x30") = all;

	__asm__("hint #7" : "+r"(stripped));
	return all ^ stripped;
#else
	return 0;
#endif
}

struct recording host_describe(struct utsname *names, const char *recorder)
{
	uname(names);
	return (struct recording){.machine = HOST_MACHINE,
				  .page_size = (uint32_t)getpagesize(),
				  .pac_known = HOST_MACHINE == EM_AARCH64,
				  .pac_mask = signature_mask(),
				  .clock_base_ns = read_clock(CLOCK_REALTIME) - host_now(),
				  .kernel_release = names->release,
				  .host = names->nodename,
				  .recorder = recorder};
}
