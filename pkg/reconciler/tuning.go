package reconciler

import (
	"os"
	"runtime"
	"runtime/debug"
)

const (
	// gcPercent is below Go's 100, since packed caches are cheap to scan.
	gcPercent = 60
	// The API server spends about five times our CPU on our requests, so a quarter of a like machine
	// keeps up with it. More threads would only hand short bursts of work from core to core.
	coresPerThread = 4
)

// tuneRuntime gives GOGC and GOMAXPROCS defaults that suit a process which mostly waits.
func tuneRuntime() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if threads := max(1, runtime.NumCPU()/coresPerThread); os.Getenv("GOMAXPROCS") == "" && threads < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(threads)
	}
}
