/* Why there is no value. It is a result and not an error, and 0 means that there is one. */
#ifndef UNWIND_VARIABLES_ABSENCE_H
#define UNWIND_VARIABLES_ABSENCE_H

enum absence {
	PRESENT,
	OPTIMIZED_OUT, /* the program didn't have it at that moment */
	NOT_RECORDED,
	UNSUPPORTED,
};

/* Returns the call's absence from the enclosing function, if it has one. */
#define NEED(call)                                  \
	do {                                        \
		enum absence need_absence = (call); \
		if (need_absence)                   \
			return need_absence;        \
	} while (0)

#endif
