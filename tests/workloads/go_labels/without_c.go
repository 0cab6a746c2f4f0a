//go:build !cgo

package main

//go:noinline
func inC() { spin(300000) }
