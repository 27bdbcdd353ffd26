// Blocks a thread under each kind of Go frame, and prints what runtime.Callers says of each, on one line.
package main

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
)

var (
	reports = make(chan string)
	pipe    [2]int
	total   int
)

//go:noinline
func stay() {
	runtime.LockOSThread()
	callers := make([]uintptr, 10000)
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers)])
	result := []byte(strconv.Itoa(syscall.Gettid()))
	for more := true; more; {
		var next runtime.Frame
		next, more = frames.Next()
		result = append(result, ";"+next.Function+"|"+next.File+"|"+strconv.Itoa(next.Line)...)
	}
	reports <- string(result)
	for {
		syscall.Read(pipe[0], make([]byte, 1))
	}
}

func inner() { stay() }

func middle() {
	total++
	inner()
}

//go:noinline
func outer() { middle() }

func recurse(depth int) {
	if depth == 0 {
		outer()
	}
	recurse(depth - 1)
}

type value struct{ a, b int }

//go:noinline
func (value) method() { outer() }

var boxed interface{ method() } = &value{}

//go:noinline
func generic[T any](T) { outer() }

//go:noinline
func fault(pointer *int) {
	defer func() { outer() }()
	total += *pointer
}

func main() {
	syscall.Pipe(pipe[:])
	cases := []func(){
		outer,
		func() { recurse(3000) },
		func() { boxed.method() },
		func() { generic(value{}) },
		func() { fault(nil) },
	}
	all := ""
	for _, run := range cases {
		go run()
		all += <-reports + "\t"
	}
	os.Stdout.WriteString(all + "\nready\n")
	for {
		syscall.Read(pipe[0], make([]byte, 1))
	}
}
