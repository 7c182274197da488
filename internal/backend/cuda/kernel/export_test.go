package kernel

import (
	"fmt"
	"hash/fnv"
	"math"
	"testing"
)

// ChooseBlindly makes all work look so cheap that whatever can be merged is, with rows, tiles and lanes picked by the
// seed. Small cases thus get the kernels of full-size layers.
func ChooseBlindly(t *testing.T, seed int) {
	oldEstimate, oldCycles := estimate, gridCycles
	t.Cleanup(func() { estimate, gridCycles = oldEstimate, oldCycles })
	draw := func(from ...any) int {
		h := fnv.New32()
		fmt.Fprint(h, append([]any{seed}, from...)...)
		return int(h.Sum32() >> 8)
	}
	estimate = func(c cost, blocks int) load { return load{alone: draw(c, blocks) % 200} }
	gridCycles = func(b block, count, shared int, each float64) float64 {
		if cycles := oldCycles(b, count, shared, each); math.IsInf(cycles, 1) {
			return cycles
		}
		return float64(draw(b.M, b.N, b.Threads, count, shared)) * launchCycles
	}
}
