// Keeps each part of Go's runtime busy for a second or so.
package main

import (
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
)

var (
	sink  uint64
	trees [64]*node
)

type node struct{ left, right *node }

//go:noinline
func inner(x uint64) uint64 {
	for i := 0; i < 3000000; i++ {
		x = x*6364136223846793005 + 1
	}
	return x
}

func inlined(x uint64) uint64 { return inner(x) + 1 }

//go:noinline
func compute() { sink = inlined(sink) }

func tree(depth int) *node {
	if depth == 0 {
		return nil
	}
	return &node{tree(depth - 1), tree(depth - 1)}
}

//go:noinline
func allocate() {
	for i := range trees {
		trees[i] = tree(10)
	}
}

//go:noinline
func clock() {
	for i := 0; i < 10000; i++ {
		time.Now()
	}
}

//go:noinline
func calls() {
	for i := 0; i < 1000; i++ {
		syscall.Getppid()
		os.Stat("/")
	}
}

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

//go:noinline
func grow() {
	done := make(chan int)
	go func() { done <- descend(500) }()
	<-done
}

func repeat(work func(), group *sync.WaitGroup) {
	for start := time.Now(); time.Since(start) < time.Second; {
		work()
	}
	group.Done()
}

func main() {
	var group sync.WaitGroup
	runtime.GOMAXPROCS(4)
	for _, work := range []func(){compute, allocate, clock, calls, grow} {
		group.Add(1)
		go repeat(work, &group)
	}
	group.Wait()
}
