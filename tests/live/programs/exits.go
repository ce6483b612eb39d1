// Calls `work` with 0 to 5, each in a goroutine whose stack moves meanwhile. It returns 100 more
// than an even number, and panics at an odd one.
package main

import (
	"fmt"
	"time"
)

//go:noinline
func grow(depth int) int {
	var room [64]int
	room[depth%64] = depth
	if depth == 0 {
		time.Sleep(time.Millisecond)
		return 0
	}
	return grow(depth-1) + room[(depth+1)%64]
}

//go:noinline
func work(number int) int {
	grown := grow(500)
	if number%2 == 1 {
		panic("odd")
	}
	return number + 100 + grown
}

//go:noinline
func guard(number int) (result int) {
	defer func() {
		if recover() != nil {
			result = 200 + number
		}
	}()
	return work(number)
}

func main() {
	var results [6]chan int
	for number := range results {
		results[number] = make(chan int)
		go func(number int) { results[number] <- guard(number) }(number)
	}
	for _, result := range results {
		fmt.Println(<-result)
	}
}
