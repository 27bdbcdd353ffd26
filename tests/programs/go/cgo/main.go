// Go calls C, which calls Go, which calls C; and a thread of C's own calls Go.
package main

// #cgo CFLAGS: -O0
// void c_burn(void);
// void c_call_back(void);
// void c_start_thread(void);
import "C"
import "syscall"

var total int

//go:noinline
func burn() {
	for i := 0; i < 300000; i++ {
		total = total*31 + i
	}
}

//export called
func called() {
	burn()
	C.c_burn()
}

//go:noinline
func direct() { C.c_burn() }

//go:noinline
func nested() { C.c_call_back() }

func main() {
	C.c_start_thread()
	syscall.Write(1, []byte("ready\n"))
	for {
		direct()
		nested()
	}
}
