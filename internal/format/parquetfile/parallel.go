package parquetfile

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// inParallel starts do for each number under n, lowest first, on all the cores.
func inParallel(n int, do func(i int)) *sync.WaitGroup {
	var next atomic.Int64
	workers := new(sync.WaitGroup)
	for range min(n, runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(n); i = next.Add(1) - 1 {
				do(int(i))
			}
		})
	}
	return workers
}
