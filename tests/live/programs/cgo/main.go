// Calls C, which spins and calls back.
package main

// void in_c(void);
import "C"

import "time"

var sink uint64

//export back
func back() {
	for i := 0; i < 1000000; i++ {
		sink = sink*6364136223846793005 + 1
	}
}

func main() {
	for start := time.Now(); time.Since(start) < time.Second/2; {
		C.in_c()
	}
}
