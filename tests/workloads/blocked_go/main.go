// Blocks one goroutine in C and one in a system call.
package main

/*
#include <sys/syscall.h>
#include <unistd.h>

static __attribute__((noinline)) void in_c(void) {
	for (int i = 0; i < 100; i++) syscall(SYS_pause);
}
*/
import "C"

import (
	"fmt"
	"syscall"
	"time"
)

//go:noinline
func throughC() { C.in_c() }

//go:noinline
func inKernel() { syscall.Read(0, make([]byte, 1)) }

func main() {
	go throughC()
	go inKernel()
	time.Sleep(50 * time.Millisecond)
	fmt.Println("{}")
	time.Sleep(2 * time.Minute)
}
