/* Calls `work' with 0 to 5. It returns 100 more than an even number, and throws an odd one. */
#include <cstdio>
#include <stdexcept>
#include <string>

#define CALLED __attribute__((noinline, used, weak))

namespace shop
{
CALLED void check(long number)
{
	if (number % 2)
		throw std::invalid_argument(std::to_string(number));
}

CALLED long work(long number)
{
	std::string name(40, 'x');

	check(number);
	return number + 60 + static_cast<long>(name.size());
}

/* It returns from its handler. */
CALLED long guard(long number)
{
	try {
		return work(number);
	} catch (const std::invalid_argument &) {
		return 200 + number;
	}
}
} // namespace shop

int main()
{
	for (long i = 0; i < 6; i++)
		std::printf("%ld\n", shop::guard(i));
}
