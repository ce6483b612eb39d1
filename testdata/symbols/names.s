# Each function starts at a multiple of 16 bytes.
	.macro	function name, size, binding
	.\binding \name
	.type	\name, %function
	.size	\name, \size
\name:
	.endm

	.text
	function a_local, 8, local
	function __internal, 8, globl
	function public, 8, weak
	.skip	16
	function a_weak, 16, weak
	function strong, 16, globl
	.skip	16
	function enclosing, 48, globl
	.skip	8
label:	.skip	8
	function nested, 16, local
	.skip	32
	.globl	untyped
untyped:
	.skip	8
"$x":	.skip	8
	function versioned_1, 16, globl
	.symver	versioned_1, versioned@V1, remove
	.skip	16
last:	.skip	16
