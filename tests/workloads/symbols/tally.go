// Inlined code, beside the runtime's.
package main

import "os"

func twice(n int) int { return n * len(os.Args) }

// Its name ends as the compiler's clones of C functions do.
//
//go:noinline
func cold(n int) int { return twice(n) + 1 }

func main() { os.Exit(cold(len(os.Args))) }
