package kernel

import (
	"fmt"
	"hash/fnv"
	"testing"
)

// ChooseBlindly makes all work look so cheap that whatever can be merged is, with rows, tiles and lanes picked by the seed.
func ChooseBlindly(t *testing.T, seed int) {
	old := estimate
	t.Cleanup(func() { estimate = old })
	estimate = func(c cost, blocks int) load {
		h := fnv.New32()
		fmt.Fprint(h, seed, c, blocks)
		return load{alone: int(h.Sum32() >> 8 % 200)}
	}
}
