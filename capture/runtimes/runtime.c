#include "capture/runtimes/runtime.h"

static const struct recorded_runtime *const runtimes[] = {
	&recorded_go,
};

bool runtimes_place_probe(const struct binary *binary, uint64_t address, struct probe_place *place)
{
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		if (runtimes[i]->place_probe && runtimes[i]->place_probe(binary, address, place))
			return true;
	return false;
}

void runtimes_configure(const struct machine *machine, struct wire_abi *abi)
{
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		if (runtimes[i]->configure)
			runtimes[i]->configure(machine, abi);
}
