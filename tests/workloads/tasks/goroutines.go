// Goroutines, until the input closes. The modes are those of greenlets.py; `park` prints what
// runtime.Stack says.
package main

import (
	"context"
	"encoding/json"
	"io"
	"math/rand"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	over            int32
	slowNs, quickNs int64
	held            sync.Mutex
	never           = make(chan int)
)

//go:noinline
func park() { <-never }

//go:noinline
func descend(depth int) {
	if depth == 0 {
		park()
	} else {
		descend(depth - 1)
	}
}

func inlined() { time.Sleep(time.Hour) }

//go:noinline
func sleeper() { inlined() }

//go:noinline
func locker() { held.Lock() }

//go:noinline
func reader(pipe *os.File) { pipe.Read(make([]byte, 1)) }

//go:noinline
func deferrer() {
	defer park()
	panic("on purpose")
}

func pause(least, more int) { time.Sleep(time.Duration(least+rand.Intn(more)) * time.Millisecond) }

//go:noinline
func slow_call() {
	start := time.Now()
	pause(50, 120)
	atomic.AddInt64(&slowNs, int64(time.Since(start)))
}

//go:noinline
func quick_call() {
	start := time.Now()
	pause(30, 120)
	atomic.AddInt64(&quickNs, int64(time.Since(start)))
}

func handle(done chan int) {
	pprof.Do(context.Background(), pprof.Labels("call", "slow"), func(context.Context) { slow_call() })
	quick_call()
	done <- 1
}

func serve(group *sync.WaitGroup) {
	for done := make(chan int); atomic.LoadInt32(&over) == 0; <-done {
		go handle(done)
	}
	group.Done()
}

//go:noinline
func spin() {
	for atomic.LoadInt32(&over) == 0 {
	}
}

func main() {
	time.AfterFunc(300*time.Second, func() { os.Exit(1) })
	syscall.RawSyscall(syscall.SYS_PRCTL, 0x59616d61, ^uintptr(0), 0) // PR_SET_PTRACER, for Yama.
	output := json.NewEncoder(os.Stdout)
	if os.Args[1] == "park" {
		held.Lock()
		pipe, writer, _ := os.Pipe()
		go descend(3)
		go descend(40)
		go sleeper()
		go locker()
		go reader(pipe)
		go deferrer()
		runtime.GC()
		// The test asks again until all have parked.
		for stacks := make([]byte, 1<<20); ; {
			output.Encode(string(stacks[:runtime.Stack(stacks, true)]))
			if count, _ := os.Stdin.Read(make([]byte, 1)); count == 0 {
				writer.Close()
				return
			}
		}
	}
	if len(os.Args) > 2 {
		for idlers, _ := strconv.Atoi(os.Args[2]); idlers > 0; idlers-- {
			go park()
		}
	}
	go func() {
		io.Copy(io.Discard, os.Stdin)
		atomic.StoreInt32(&over, 1)
	}()
	if os.Args[1] == "spin" {
		output.Encode(0)
		spin()
		return
	}
	var group sync.WaitGroup
	for i := 0; i < 200; i++ {
		group.Add(1)
		go serve(&group)
	}
	group.Wait()
	output.Encode(map[string]float64{"slow_call": float64(slowNs) / 1e9, "quick_call": float64(quickNs) / 1e9})
}
