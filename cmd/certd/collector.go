package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector lets garbage grow to 32 MiB and an eighth of the live heap. Go's own
// pace would collect all the time at a few megabytes, and double a large project's memory.
func paceCollector() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(100*(32<<20)/max(live[0].Value.Uint64(), 4<<20)) + 100/8)
	// This runs again after the next collection.
	runtime.AddCleanup(new([32]byte), func(struct{}) { paceCollector() }, struct{}{})
}
