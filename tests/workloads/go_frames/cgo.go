package main

/*
extern void backInGo(void);

static __attribute__((noinline)) void in_c(void) {
	for (volatile int i = 0; i < 100000; i++) {}
	backInGo();
	__asm__ volatile("");
}
*/
import "C"

//export backInGo
//go:noinline
func backInGo() { calls() }

func init() { throughC = func() { C.in_c() } }
