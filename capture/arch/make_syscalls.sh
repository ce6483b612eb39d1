#!/usr/bin/env bash
# Writes syscalls.c to standard output, from the headers of Debian's cross compilers.
set -euo pipefail

# table NAME COMPILER
table() {
	printf '\nconst char %s_syscalls[] =\n' "$1"
	"$2" -E -dM -include asm/unistd.h -x c /dev/null |
		sed -nE 's/^#define __NR_([a-z0-9_]+) \(?(__NR_SYSCALL_BASE \+ )?([0-9]+)\)?$/\3 \1/p' | sort -n |
		awk '{ for (; next_number < $1; next_number++) printf " "; printf "%s ", $2; next_number++ }' |
		fold -s -w 88 | sed 's/.*/\t"&"/'
	echo ';'
}

echo "/* Written by make_syscalls.sh. */"
echo '#include "capture/arch/arch.h"'
printf '\n/* clang-format off */'
table i386 i686-linux-gnu-gcc
table arm arm-linux-gnueabihf-gcc
echo '/* clang-format on */'
