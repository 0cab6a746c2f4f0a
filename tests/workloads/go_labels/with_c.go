//go:build cgo

package main

// static void spin_in_c(void) { for (volatile int turn = 0; turn < 300000; turn++); }
import "C"

//go:noinline
func inC() { C.spin_in_c() }

//export run
func run() { main() }
