package cofferdam

import (
	"runtime"
	"runtime/metrics"
)

var heap = []metrics.Sample{
	{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/goal:bytes"},
}

// collectIfDue collects garbage between calls, a little before the runtime would start to. With one thread, the
// runtime's own cycles stretch over several bundles, and slow every write of a string or a pointer while they last.
func collectIfDue() {
	metrics.Read(heap)
	live, used, goal := heap[0].Value.Uint64(), heap[1].Value.Uint64(), heap[2].Value.Uint64()
	if goal > live && used > live+(goal-live)*6/10 {
		runtime.GC()
	}
}
