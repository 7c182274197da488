package trainer

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/syrinx-tts/syrinx/internal/launch"
)

// garbageBytes is how much garbage a run on the CPU gathers between collections.
const garbageBytes = 24 << 20

// tightenCollector keeps the heap from growing to twice the weights and moments that lie in it. They
// hold no pointers, so a collection costs little. It also returns what setting up has left behind.
// Only a worker has its process to itself.
func (r *run) tightenCollector() {
	if !launch.IsWorker() || r.worker.GPU != launch.NoGPU || os.Getenv("GOGC") != "" {
		return
	}
	debug.FreeOSMemory()
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	debug.SetGCPercent(int(min(100*garbageBytes/heap.HeapAlloc+1, 100)))
}
