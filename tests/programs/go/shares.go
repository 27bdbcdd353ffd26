// Writes Go's own profile of itself to the named file, once its input is closed.
package main

import (
	"os"
	"runtime/pprof"
)

var total int64

func spin(count int64) {
	for i := int64(0); i < count; i++ {
		total = total*31 + i
	}
}

//go:noinline
func light() { spin(100000) }

//go:noinline
func heavy() { spin(300000) }

func main() {
	file, _ := os.Create(os.Args[1])
	pprof.StartCPUProfile(file)
	go func() {
		os.Stdin.Read(make([]byte, 1))
		pprof.StopCPUProfile()
		os.Exit(0)
	}()
	os.Stdout.WriteString("ready\n")
	for {
		light()
		heavy()
	}
}
