void back(void);
void in_c(void);

static volatile unsigned long sink;

void in_c(void)
{
	back();
	for (int i = 0; i < 1000000; i++)
		sink++;
}
