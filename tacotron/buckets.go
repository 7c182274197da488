package tacotron

import (
	"slices"

	"github.com/syrinx-tts/syrinx/internal/ints"
)

// A bucket is a shape that batches are padded to. Each one costs a compilation.
type bucket struct{ frames, symbols int }

const (
	maxBuckets = 8
	// worthwhile is the share of all frames that one more bucket must save.
	worthwhile = 0.015
	symbolUnit = 8
)

// newBuckets returns, from short to long, a few buckets that leave little padding.
// Each has room for the text of any clip that fits, so a batch's longest clip
// alone decides its shape.
func newBuckets(utterances []utterance) []bucket {
	lengths, total := make([]int, len(utterances)), 0
	for i, u := range utterances {
		lengths[i], total = u.Frames, total+u.Frames
	}
	slices.Sort(lengths)
	bounds := []int{slices.Max(lengths)}
	for len(bounds) < maxBuckets {
		bound, saved := bestBound(lengths, bounds)
		if float64(saved) < worthwhile*float64(total) {
			break
		}
		bounds = append(bounds, bound)
		slices.Sort(bounds)
	}
	buckets := make([]bucket, len(bounds))
	for i, bound := range bounds {
		buckets[i].frames = bound
		for _, u := range utterances {
			if u.Frames <= bound {
				buckets[i].symbols = max(buckets[i].symbols, ints.RoundUp(len(u.IDs), symbolUnit))
			}
		}
	}
	return buckets
}

// bestBound returns the further bound that saves the most padding. Both lists are sorted.
func bestBound(lengths, bounds []int) (bound, saved int) {
	below := 0 // clips since the last bound
	for _, length := range lengths {
		for length > bounds[0] {
			bounds, below = bounds[1:], 0
		}
		below++
		if saving := below * (bounds[0] - length); saving > saved {
			bound, saved = length, saving
		}
	}
	return bound, saved
}
