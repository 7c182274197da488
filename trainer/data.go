package trainer

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/ints"
	"github.com/syrinx-tts/syrinx/nn"
)

// Data is a model's items, known by number. No method's result may depend on
// the worker, or on anything that was asked before.
type Data interface {
	// Epoch returns the global batches of an epoch, counted from 0, that begins
	// with the given step.
	Epoch(epoch, step int) [][]int
	// HeldOut returns the global batches of an evaluation, if there are any.
	HeldOut() [][]int
	// Largest returns, by the step that they could occur at, the global batches
	// that need the most memory. They are planned before the first step.
	Largest() map[int][]int
	// Load reads a worker's rows of a batch. Calls may overlap.
	Load(s Share) (Inputs, error)
	// Name is what the log calls an item.
	Name(item int) string
}

// Share is one worker's part of a global batch.
type Share struct {
	Step     int
	Training bool
	// Global is the whole batch. Pad to its longest item, so that all workers
	// run the same graph.
	Global []int
	// Rows has this worker's items. Where those run out it repeats one, which
	// Batch.Weights then leaves out.
	Rows []int

	seed uint64
	own  int // rows that count
}

// NewShare deals a global batch out evenly, in rows enough for one of size.
func NewShare(global []int, size, rank, workers int, seed uint64) Share {
	rows := slices.Clone(global[len(global)*rank/workers : len(global)*(rank+1)/workers])
	spare := ints.CeilDiv(size, workers) - len(rows)
	return Share{Global: global, Rows: append(rows, slices.Repeat(global[:1], spare)...), seed: seed, own: len(rows)}
}

// Rand returns a row's random numbers, for crops and the like. They depend on
// the seed, the item and, in training, the step; never on the worker.
func (s Share) Rand(row int) *rand.Rand { return s.stream(row, 0) }

func (s Share) stream(row int, use uint64) *rand.Rand {
	counter := uint64(s.Rows[row])<<1 | use
	if s.Training {
		counter |= uint64(s.Step) << 32
	}
	// Neighbouring states of a PCG are alike at first, so hash the counter through one.
	return rand.New(rand.NewPCG(s.seed, rand.NewPCG(counter, counter).Uint64()))
}

// Inputs are a loaded batch.
type Inputs struct {
	Tensors map[string]nn.Tensor
	// Variant is whatever else shapes the graph, such as a reduction factor. The
	// trainer compiles once for each set of shapes and each variant, as %v prints it.
	Variant any
}

// Batch is a loaded batch as a graph sees it.
type Batch struct {
	Inputs   map[string]graph.Value
	Variant  any
	Training bool
	Active   []bool       // whether each phase runs on this step; for evaluation, whether it has begun
	Step     graph.Value  // a scalar, from 1
	Weights  graph.Value  // [rows]: 1 for an item, 0 for a spare row
	Count    graph.Value  // a scalar: the items of all workers
	Random   graph.Random // for dropout and noise
}

// Mask returns Weights in a shape that broadcasts against x [rows, ...].
func (b Batch) Mask(x graph.Value) graph.Value {
	return b.Weights.Reshape(append([]int{-1}, slices.Repeat([]int{1}, max(0, len(x.Shape)-1))...)...)
}

// Sums adds each value [rows, ...] up over the items of all workers, in one exchange.
func (b Batch) Sums(values ...graph.Value) []graph.Value {
	defer b.Weights.Graph().Exact()()
	sums := make([]graph.Value, len(values))
	for i, x := range values {
		sums[i] = x.Mul(b.Mask(x)).SumAll()
	}
	return graph.AllSum(sums...)
}

// Means is Sums, with each divided by the number of elements that went into it.
func (b Batch) Means(values ...graph.Value) []graph.Value {
	defer b.Weights.Graph().Exact()()
	means := b.Sums(values...)
	for i, x := range values {
		means[i] = means[i].Div(b.Count.Scale(float64(x.Shape.Size() / x.Dim(0))))
	}
	return means
}

// Feed returns a loaded share as a graph's inputs, the trainer's own included.
func (s Share) Feed(in Inputs) map[string][]float32 {
	weights, keys := make([]float32, len(s.Rows)), make([]float32, len(s.Rows))
	for row := range s.Rows {
		if keys[row] = float32(s.stream(row, 1).IntN(graph.KeyRange)); row < s.own {
			weights[row] = 1
		}
	}
	feed := map[string][]float32{
		"batch.step": {float32(s.Step)}, "batch.count": {float32(len(s.Global))},
		"batch.weights": weights, "batch.keys": keys,
	}
	for name, t := range in.Tensors {
		feed[name] = t.Data
	}
	return feed
}

// Batch declares, in g, the inputs that Feed fills.
func (s Share) Batch(g *graph.Graph, in Inputs, active []bool) Batch {
	b := Batch{
		Inputs: map[string]graph.Value{}, Variant: in.Variant, Training: s.Training, Active: active,
		Step: g.Input("batch.step"), Count: g.Input("batch.count"), Weights: g.Input("batch.weights", len(s.Rows)),
		Random: graph.Random{Keys: g.Input("batch.keys", len(s.Rows))},
	}
	for _, name := range slices.Sorted(maps.Keys(in.Tensors)) {
		b.Inputs[name] = g.Input(name, in.Tensors[name].Shape...)
	}
	return b
}
