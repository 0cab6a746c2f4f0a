// An HTTP server, one of whose handlers sleeps. Its argument is the path of its socket.
package main

import (
	"net"
	"net/http"
	"os"
	"time"
)

func health(w http.ResponseWriter, r *http.Request) {
	w.Write([]byte("ok"))
}

func checkout(w http.ResponseWriter, r *http.Request) {
	time.Sleep(200 * time.Millisecond) // cause
	w.Write([]byte("ok"))
}

func main() {
	time.AfterFunc(time.Minute, func() { os.Exit(1) })
	http.HandleFunc("/health", health)
	http.HandleFunc("/checkout", checkout)
	listener, err := net.Listen("unix", os.Args[1])
	if err != nil {
		panic(err)
	}
	http.Serve(listener, nil)
}
