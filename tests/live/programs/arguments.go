// Each call is made on a new goroutine, whose stack must first grow.
package main

// __attribute__((noinline)) long in_c(long a, long b) { __asm__ volatile(""); return a + b; }
import "C"

//go:noinline
func small(depth, mark int) int {
	if depth == 0 {
		return mark
	}
	return small(depth-1, mark) + 1
}

//go:noinline
func medium(a, b int) int {
	var room [400]int
	room[a] = b
	return room[b] + leaf(a, b)
}

//go:noinline
func large(a, b, c, d, e, f, g, h, i, j, k, l int) int {
	var room [8000]int
	room[a] = b + c + d + e + f + g + h + i + j + k + l
	return room[b]
}

//go:noinline
func leaf(a, b int) int { return a + b }

func main() {
	done := make(chan int)
	for i := 0; i < 5; i++ {
		for _, call := range []func() int{
			func() int { return small(199, 7) },
			func() int { return medium(3, 4) },
			func() int { return large(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12) },
			func() int { return int(C.in_c(5, 6)) },
		} {
			go func(call func() int) { done <- call() }(call)
			<-done
		}
	}
}
