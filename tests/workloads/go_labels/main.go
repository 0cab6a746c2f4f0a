// Goroutines under pprof labels. It writes Go's own CPU profile to theirs.pprof, and ends when
// its input closes.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime/pprof"
	"strconv"
	"strings"
	"time"
)

var sum uint64

//go:noinline
func spin(turns int) {
	for turn := 0; turn < turns; turn++ {
		sum = sum*31 + uint64(turn)
	}
}

//go:noinline
func checkout(ctx context.Context) {
	spin(300000)
	pprof.Do(ctx, pprof.Labels("step", "pay", "tenant", "größe"), pay)
}

//go:noinline
func pay(context.Context) { spin(600000) }

//go:noinline
func many(context.Context) { spin(300000) }

//go:noinline
func long(context.Context) { spin(300000) }

//go:noinline
func plain() { spin(300000) }

//go:noinline
func even(context.Context) { spin(100000) }

//go:noinline
func odd(context.Context) { spin(100000) }

// A goroutine has the labels of the one that started it.
//
//go:noinline
func inherit(done chan bool) {
	inC()
	done <- true
}

func startHeir(context.Context) {
	done := make(chan bool)
	go inherit(done)
	<-done
}

func serve() {
	root := context.Background()
	var pairs []string
	for index := 0; index < 27; index++ { // Up to 1.23, a map of this size is still growing.
		pairs = append(pairs, fmt.Sprintf("key%02d", index), strings.Repeat("v", index+1))
	}
	for number := 0; ; number++ {
		pprof.Do(root, pprof.Labels("route", "/checkout", "step", "cart"), checkout)
		pprof.Do(root, pprof.Labels(pairs...), many)
		pprof.Do(root, pprof.Labels("query", "x"+strings.Repeat("é", 1000), "empty", ""), long)
		pprof.Do(root, pprof.Labels("route", "/heir"), startHeir)
		pprof.Do(root, pprof.Labels("request", strconv.Itoa(2*number)), even)
		pprof.Do(root, pprof.Labels("request", strconv.Itoa(2*number+1)), odd)
		plain()
	}
}

func main() {
	time.AfterFunc(150*time.Second, func() { os.Exit(1) })
	file, err := os.Create("theirs.pprof")
	if err != nil || pprof.StartCPUProfile(file) != nil {
		panic("cannot start the profile")
	}
	go serve()
	io.ReadAll(os.Stdin)
	pprof.StopCPUProfile()
}
