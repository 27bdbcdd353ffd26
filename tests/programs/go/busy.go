// Workloads that keep leaving the goroutine's stack. The first argument picks one.
package main

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

var (
	sink  [][]byte
	total int64
)

//go:noinline
func allocate() {
	sink = append(sink[:len(sink)%2000], make([]byte, 40000))
}

//go:noinline
func clock() { total += time.Now().UnixNano() }

//go:noinline
func descend(depth int) int {
	var room [40]int
	if depth > 0 {
		room[depth%40] = descend(depth - 1)
	}
	return room[3]
}

//go:noinline
func grow() {
	done := make(chan int)
	go func() { done <- descend(300) }()
	<-done
}

//go:noinline
func raise() { syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGUSR1) }

func main() {
	work := map[string]func(){
		"allocate": allocate, "clock": clock, "grow": grow, "signal": raise,
	}[os.Args[1]]
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR1)
	runtime.GOMAXPROCS(2)
	os.Stdout.WriteString("ready\n")
	for {
		work()
	}
}
