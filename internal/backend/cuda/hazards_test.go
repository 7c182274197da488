package cuda

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/syrinx-tts/syrinx/internal/backend/cuda/nv"
)

func conflict(first, second []access) bool {
	return slices.ContainsFunc(first, func(a access) bool {
		return slices.ContainsFunc(second, func(b access) bool { return (a.writes || b.writes) && a.start < b.end && b.start < a.end })
	})
}

func TestDependenciesOrderExactlyTheConflicts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		steps := make([][]access, 30)
		for i := range steps {
			for range 1 + random.IntN(3) {
				start := nv.Ptr(random.IntN(100))
				steps[i] = append(steps[i], access{start, start + 1 + nv.Ptr(random.IntN(12)), random.IntN(3) == 0})
			}
		}
		ancestors := make([]uint32, len(steps))
		for i, after := range dependencies(steps) {
			for _, before := range after {
				if ancestors[i] |= ancestors[before] | 1<<before; before >= i || !conflict(steps[before], steps[i]) {
					t.Fatalf("step %d %v waits needlessly for %d %v", i, steps[i], before, steps[before])
				}
			}
			for before := range i {
				if conflict(steps[before], steps[i]) && ancestors[i]&(1<<before) == 0 {
					t.Fatalf("step %d %v may overtake %d %v", i, steps[i], before, steps[before])
				}
			}
		}
	}
}
