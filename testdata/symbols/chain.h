/* symbols.bats expects the lines marked with a name in brackets, here and in the sources. */
#ifndef TESTDATA_SYMBOLS_CHAIN_H
#define TESTDATA_SYMBOLS_CHAIN_H

#define INLINE static inline __attribute__((always_inline))

/* Prints its return address, less one, as an address in the file. */
void report(void);
__attribute__((cold)) void report_rarely(void);
void other_unit(void);

INLINE void inner(void)
{
	report(); /* [inner] */
	__asm__ volatile("nop");
}

#endif
