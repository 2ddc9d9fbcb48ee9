package parallel_test

import (
	"slices"
	"sync/atomic"
	"testing"

	"certd/internal/parallel"
)

func TestEachCallsOnceForEach(t *testing.T) {
	t.Parallel()
	for _, n := range []int{0, 1, 2, 1000} {
		calls := make([]int, n)
		parallel.Each(n, func(i int) { calls[i]++ })
		if !slices.Equal(calls, slices.Repeat([]int{1}, n)) {
			t.Errorf("n = %d: calls = %v", n, calls)
		}
	}
}

func TestPanicReachesTheCallerOnceAllHaveStopped(t *testing.T) {
	t.Parallel()
	for bad := range 100 {
		var running atomic.Int64
		func() {
			defer func() {
				if r := recover(); r != "broken" || running.Load() != 0 {
					t.Errorf("recovered %v with %d calls running", r, running.Load())
				}
			}()
			parallel.Each(1000, func(i int) {
				running.Add(1)
				defer running.Add(-1)
				if i == 10*bad {
					panic("broken")
				}
			})
		}()
	}
}
