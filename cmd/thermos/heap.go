package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// paceCollector suits the garbage collector to a heap that is either tiny or
// mostly request bytes, which cost nothing to scan. By default it would run
// constantly in the first case, and double the memory in the second. Call the
// result when serving ends. The user's GOGC wins.
func paceCollector() (release func()) {
	if _, chosen := os.LookupEnv("GOGC"); chosen {
		return func() {}
	}
	// The ballast is never touched, so it takes no memory. It only raises the least heap that is worth collecting.
	const ballastBytes, percent = 128 << 20, 20
	ballast, before := make([]byte, ballastBytes), debug.SetGCPercent(percent)
	return func() {
		debug.SetGCPercent(before)
		runtime.KeepAlive(ballast)
	}
}
