// Crashes below frames that hold strings, slices and structs.
package main

import (
	"os"
	"runtime"
)

type point struct {
	x, y  int32
	label string
}

//go:noinline
func fault(where *int, what int, scale float64) int {
	*where = what
	return int(scale)
}

//go:noinline
func borrow(text string, numbers []int, corner point, flag bool) int {
	result := fault(nil, 5, 2.5)
	if flag {
		result += len(text) + numbers[1] + int(corner.x) + len(corner.label)
	}
	runtime.KeepAlive(text)
	runtime.KeepAlive(numbers)
	return result
}

func main() {
	grid := [3]uint16{1, 2, uint16(len(os.Args))}
	result := borrow("borrowed", []int{10, 20, 30}, point{-1, 2, "corner"}, true)
	os.Exit(result + int(grid[result%3]))
}
