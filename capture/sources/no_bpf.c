/* Takes the place of sources/bpf/ in a 32-bit recorder, as the BPF program is for 64-bit kernels.
 */
#include "capture/sources/source.h"

#if UINTPTR_MAX == UINT32_MAX
int bpf_source_new(const struct options *options, const trigger_list *triggers,
		   struct source **source, struct unspool_error *error)
{
	(void)options, (void)triggers, (void)source;
	return fail(error, "a 32-bit recorder has no BPF backend; that needs the 64-bit recorder "
			   "on a 64-bit kernel");
}
#endif
