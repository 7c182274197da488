package trainer

import (
	"cmp"
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
)

// A bucket of gradients is sent once it has a quarter of all their elements,
// within these bounds: a small exchange is all latency, and a large one starts late.
const minBucket, maxBucket = 1 << 18, 1 << 23

// DDP averages a model's gradients over workers. All else, hooks present and
// future included, passes through.
type DDP struct {
	Model
	Workers int
}

// Gradients implements Model. Which parameters have a gradient is the same in
// every worker's graph, so none can wait for one that never comes. Each bucket
// leaves as soon as it is complete, which a GPU overlaps with the backward pass.
func (d DDP) Gradients(g *graph.Graph, phase int, b Batch) Result {
	r := d.Model.Gradients(g, phase, b)
	if d.Workers == 1 { // a bucket would take its memory as soon as its first gradient exists
		return r
	}
	defer g.Scope("exchange")()
	defer g.Exact()()
	defer g.Promptly()()
	for _, bucket := range buckets(present(r.Grads)) {
		d.average(bucket)
	}
	d.average(present(r.Used))
	return r
}

// present returns the places of the values that are not nil.
func present(values []graph.Value) (places []*graph.Value) {
	for i, x := range values {
		if x != nil {
			places = append(places, &values[i])
		}
	}
	return places
}

// buckets groups gradients in the order in which they are computed.
func buckets(grads []*graph.Value) (all [][]*graph.Value) {
	slices.SortStableFunc(grads, func(a, b *graph.Value) int { return cmp.Compare((*a).Order, (*b).Order) })
	total := 0
	for _, grad := range grads {
		total += (*grad).Shape.Size()
	}
	first, size := 0, 0
	for i, grad := range grads {
		if size += (*grad).Shape.Size(); size >= min(max(total/4, minBucket), maxBucket) || i == len(grads)-1 {
			all, first, size = append(all, grads[first:i+1]), i+1, 0
		}
	}
	return all
}

// average replaces the values by their means over workers, in one exchange.
func (d DDP) average(places []*graph.Value) {
	shares := make([]graph.Value, len(places))
	for i, x := range places {
		shares[i] = (*x).Scale(1 / float64(d.Workers))
	}
	for i, mean := range graph.AllSum(shares...) {
		*places[i] = mean
	}
}
