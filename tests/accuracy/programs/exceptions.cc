// Throws through destructors, a virtual call and the library, catches, and throws again.
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace
{
volatile int sink;

struct Guard {
	~Guard()
	{
		sink = sink + 1;
	}
};

struct Source {
	virtual ~Source() = default;
	virtual int get(size_t index) const = 0;
};

struct Numbers : Source {
	std::vector<int> values{1, 2, 3};

	__attribute__((noinline)) int get(size_t index) const override
	{
		Guard guard;

		return values.at(index);
	}
};

__attribute__((noinline)) int translate(const Source &source, size_t index)
{
	try {
		return source.get(index);
	} catch (const std::out_of_range &error) {
		throw std::runtime_error(std::string("translated: ") + error.what());
	}
}
} // namespace

int main()
{
	auto numbers = std::make_unique<Numbers>();

	try {
		for (size_t index = 2;; index++)
			sink = translate(*numbers, index);
	} catch (const std::exception &error) {
		std::puts(error.what());
	}
}
