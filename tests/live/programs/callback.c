/* A library for busy.py. */
int call_back(int (*function)(void));

int call_back(int (*function)(void))
{
	volatile int sum = 0;

	for (int i = 0; i < 5000; i++)
		sum += i;
	return function() + sum;
}
