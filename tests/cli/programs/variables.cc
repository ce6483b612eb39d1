// Crashes below frames that hold classes, references and templates.
#include "../../../testdata/programs/program.h"

#include <array>
#include <string>
#include <vector>

namespace shapes
{
enum class Kind : unsigned char {
	square,
	circle = 200
};

struct Base {
	int id = 7;
	virtual ~Base() = default;
};

struct Named {
	const char *name = "named";
	static int instances;
};

struct Shape : Base, Named {
	Kind kind = Kind::circle;
	std::array<short, 3> sides{3, 4, 5};
	int measure(const int &unit, Base &&moved, volatile int *where) const;
};

FRAME int Shape::measure(const int &unit, Base &&moved, volatile int *where) const
{
	*where = unit;
	return moved.id + id;
}
} // namespace shapes

template <typename Item, typename... Rest> FRAME static int visit(Item item, Rest... rest)
{
	shapes::Shape shape;
	int unit = 12;
	auto call = [&shape, unit](volatile int *where) {
		return shape.measure(unit, shapes::Base(), where);
	};
	int result = call(nullptr);

	return result + static_cast<int>(item) + (... + rest);
}

int main(int count, char **)
{
	std::string text = "short";
	std::vector<int> numbers{1, 2, count};
	const std::string &alias = text;

	ESCAPE(&text);
	ESCAPE(&numbers);

	int result = visit(2.5, count, 9);

	return result + static_cast<int>(alias.size() + numbers.size());
}
