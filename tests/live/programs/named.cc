// Calls functions whose names take a pattern, or demangling, to type.
#include "../../../testdata/programs/program.h"

namespace shop
{
struct Item {
	long count;
	double price;
};

struct Bulk {
	long counts[4];
};

FRAME long order(int count)
{
	ESCAPE(count);
	return count;
}

FRAME long order(const char *name, Item item, Bulk bulk, long a, long b, long c, long d, long e)
{
	return *name + item.count + bulk.counts[3] + a + b + c + d + e;
}

FRAME static void open_doors()
{
	NO_TAIL_CALL();
}
} // namespace shop

int main()
{
	shop::open_doors();
	shop::order(1);
	shop::order("tea", {2, 0.5}, {{3, 4, 5, 6}}, 7, 8, 9, 10, -11);
	return 0;
}
