// Writes a CPU profile of a loop with an inlined call to the file that its argument names.
package main

import (
	"os"
	"runtime/pprof"
)

var result uint64

func step(x uint64) uint64 {
	return x*x%1000003 + 1
}

func main() {
	file, err := os.Create(os.Args[1])
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		panic(err)
	}
	for i := 0; i < 100000000; i++ {
		result = step(result)
	}
	pprof.StopCPUProfile()
}
