// Spins in a Boost.Context fiber.
#include <boost/context/fiber.hpp>
#include <ctime>

extern "C" __attribute__((noinline)) void spin()
{
	for (volatile int i = 0; i < 1000000; i = i + 1)
		;
}

int main()
{
	boost::context::fiber worker([](boost::context::fiber &&caller) {
		while (clock() < CLOCKS_PER_SEC / 4)
			spin();
		return std::move(caller);
	});

	std::move(worker).resume();
}
