// go_frames MILLISECONDS works for that much CPU time: in frameless leaves, on the system stack, in
// the vDSO and, if built with cgo, in C and back in Go.
//
// go_frames alone prints what the runtime says of many of its addresses: the distance from
// main.main, then the innermost function, file and line.
package main

import (
	"os"
	"reflect"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var sink int
var garbage []byte
var throughC = func() {}

func inlinedInner(n int) int { return n*n + sink }

func inlinedOuter(n int) int { return inlinedInner(n) ^ inlinedInner(n+1) }

//go:noinline
func leaf(n int) { sink += inlinedOuter(n) }

//go:noinline
func middle(n int) {
	leaf(n)
	sink++
}

//go:noinline
func calls() {
	for i := 0; i < 100000; i++ {
		middle(i)
	}
}

//go:noinline
func clock() {
	for i := 0; i < 5000; i++ {
		sink += time.Now().Nanosecond()
	}
}

//go:noinline
func allocate() {
	for i := 0; i < 100; i++ {
		garbage = make([]byte, 40000)
	}
}

func usedMilliseconds() int {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return int((usage.Utime.Nano() + usage.Stime.Nano()) / 1e6)
}

func describe() {
	base := reflect.ValueOf(main).Pointer()
	for pc := base - 400000; pc < base+200; pc += 37 {
		if function := runtime.FuncForPC(pc); function != nil {
			file, line := function.FileLine(pc)
			println(int(pc-base), function.Name(), file, line)
		}
	}
}

func main() {
	if len(os.Args) < 2 {
		describe()
		return
	}
	for budget, _ := strconv.Atoi(os.Args[1]); usedMilliseconds() < budget; {
		calls()
		clock()
		allocate()
		throughC()
	}
}
