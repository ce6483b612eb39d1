/* Crashes below frames whose variables have each kind of type and place. */
#include "../../../testdata/programs/program.h"

#include <complex.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __SIZEOF_INT128__
typedef __int128 widest;
#else
typedef long long widest;
#endif

enum colour {
	RED,
	GREEN = 5,
	BLUE = -2
};

enum access {
	READ = 1,
	WRITE = 2,
	RUN = 4
};

struct point {
	int x, y;
};

struct pair {
	long count;
	double share;
};

struct record {
	char name[12];
	unsigned low : 3;
	int middle : 7;
	bool flag : 1;
	enum colour colour;
	struct point corners[2];
	union {
		uint32_t whole;
		uint8_t parts[4];
	};
	const char *title;
	void (*callback)(long);
};

FRAME static void use(long number)
{
	ESCAPE(number);
}

FRAME static void use_real(double number)
{
	ESCAPE(&number);
}

FRAME static int fault(volatile int *where, int what, double scale, float bias)
{
	*where = what; /* NOLINT(clang-analyzer-core.NullDereference) */
	return (int)(scale * bias);
}

/* Its arguments live on only as what its caller passed. */
FRAME static int forgetful(int first, long second)
{
	use(first + second);

	int result = fault(NULL, 7, 2.5, 0.25F);

	NO_TAIL_CALL();
	return result;
}

__attribute__((always_inline)) static inline int inlined(int depth, const char *label)
{
	int doubled = depth * 2;
	int result = forgetful(11, -12);

	use(doubled);
	use((long)label);
	return result;
}

FRAME static int pieces(struct point point, struct pair pair, widest wide)
{
	int result = inlined(point.x + 1, "inlined label");

	use(point.x);
	use(point.y);
	use(pair.count);
	use_real(pair.share);
	use((long)(wide >> 4 * sizeof(wide)));
	use((long)wide);
	return result;
}

FRAME static int many(int a, char b, short c, long long d, unsigned e, bool f, int g, uint64_t h,
		      double real, int64_t i)
{
	int result = pieces((struct point){a, g}, (struct pair){d, real},
			    (widest)i << (4 * sizeof(widest) + 6) | h);

	use(a + b + c + (long)d + e + f + g + (long)h + i);
	use_real(real);
	return result;
}

FRAME static int aggregates(int length)
{
	static int calls = 3;
	struct record record = {"a \"name\"\n", 5,	 -9, true, BLUE, {{1, 2}, {3, 4}},
				{0x01020304},	"title", use};
	int grid[2][3] = {{1, 2, 3}, {4, 5, 6}}, zeroes[40] = {[0] = 1, [39] = 2}, sized[length];
	enum access access = READ | RUN;
	long double precise = 1.0L / 3;
	double complex turn = 1.5 - 2 * I;
	char *heap = strdup("on the heap"), *stacked = record.name;
	const int constant = -77;

	for (int i = 0; i < length; i++)
		sized[i] = i * i;
	ESCAPE(&record);
	ESCAPE(grid);
	ESCAPE(zeroes);
	ESCAPE(sized);
	ESCAPE(&access);
	ESCAPE(&precise);
	ESCAPE(&turn);
	ESCAPE(&calls);
	ESCAPE(&heap);
	ESCAPE(&stacked);
	{
		int calls = length + constant;
		int result = many(-1, 'x', -300, 1LL << 40, 4000000000, true, 17, 18, 0.1, -19);

		use(calls);
		free(heap);
		return result;
	}
}

int main(int count, char **arguments)
{
	int result = aggregates(count + 3);

	use((long)arguments);
	return result;
}
