/*
 * C++ names: a namespace, a template and an operator.
 * expect: MAIN;shapes::Grid<int>::operator\(\)[^;]*;shapes::area[^;]*
 */
#include "program.h"

namespace shapes
{
FRAME void area(long)
{
	BURN();
}

template <typename Cell> struct Grid {
	FRAME void operator()(Cell cell) const
	{
		area(cell);
		NO_TAIL_CALL();
	}
};
} // namespace shapes

int main()
{
	shapes::Grid<int>()(1);
	return 0;
}
