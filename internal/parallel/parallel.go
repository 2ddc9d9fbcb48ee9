// Package parallel spreads independent pieces of work over the cores.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// cores is read once, so that LeaveRoomForIO does not raise it.
var cores = runtime.GOMAXPROCS(0)

// LeaveRoomForIO gives the runtime one thread more than Each uses. Go polls the
// network promptly only from an idle thread, so without it a busy server would
// leave PostgreSQL waiting for up to 10 ms at a time.
func LeaveRoomForIO() { runtime.GOMAXPROCS(cores + 1) }

// Each calls do for every i below n, and returns when all calls have. A panic
// in one is raised again in the caller, where a server can contain it.
func Each(n int, do func(i int)) {
	var (
		next     atomic.Int64
		panicked atomic.Pointer[any]
		others   sync.WaitGroup
	)
	work := func() {
		defer func() {
			if r := recover(); r != nil {
				panicked.Store(&r)
			}
		}()
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			do(i)
		}
	}
	for range min(n, cores) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
	if r := panicked.Load(); r != nil {
		panic(*r)
	}
}
