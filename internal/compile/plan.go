// Package compile lowers a graph to a list of steps over buffers, fuses them,
// and plans their memory. Back ends execute the result.
package compile

import (
	"fmt"

	"github.com/syrinx-tts/syrinx/graph"
)

// Options describe the back end that will run the plan.
type Options struct {
	// Workers is the size of the group. With one, or none, no AllSum is left.
	Workers int
	// WeightOrder is the order in memory, outermost first, of the axes [out,
	// in/groups, kernel] of convolution weights and their gradients. Nil is 0, 1, 2.
	WeightOrder []int
	// NoAddends leaves additions to a product in Maps, for libraries that cannot
	// make them on the way.
	NoAddends bool
	// RealFFT gives STFT steps the spectra of FFT libraries: each bin's real and
	// imaginary part lie together, and the adjoint's In, which it may overwrite, is
	// weighted so that the inverse real transform takes the place of the sum.
	RealFFT bool
}

// Plan is a graph as a list of steps.
type Plan struct {
	// Setup runs once, before the first run, and fills the Derived buffers. It
	// reads only Fixed buffers, and shares no Temporary one with Steps.
	Setup []Step
	// Steps are one run, in order.
	Steps []Step
	// Inputs are filled, by name, before a run. Outputs are read after it.
	Inputs, Outputs []*Buffer
}

// Kind says where a buffer's elements come from and how long they last.
type Kind uint8

// The first four kinds live in the arena; see Arrange.
const (
	Temporary Kind = iota // each element is written once a run, or once an iteration
	State                 // a loop's state: written before the loop, then again in each iteration
	Input
	Output
	Variable // Buffer.Variable's storage on the device; steps may update it in place
	Constant // Buffer.Data
	Derived  // written by Setup, and kept as long as the program
)

// InArena reports whether buffers of this kind last for one run only.
func (k Kind) InArena() bool { return k <= Output }

// Buffer is a flat array of elements.
type Buffer struct {
	Kind     Kind
	Size     int
	Name     string // of an input
	Variable *graph.Variable
	Data     []float32
	// Fixed elements never change once Setup has run, so a back end may repack them once.
	Fixed bool
	// Exact elements must not be stored in less than float32.
	Exact bool
}

// Buffers lists the buffers that the steps touch, in order of first use.
func Buffers(steps []Step) []*Buffer {
	var buffers []*Buffer
	seen := map[*Buffer]bool{}
	for _, step := range steps {
		for _, v := range Views(step) {
			if !seen[v.Buffer] {
				seen[v.Buffer] = true
				buffers = append(buffers, v.Buffer)
			}
		}
	}
	return buffers
}

// CheckInputs reports an input that is missing or has the wrong size.
func (p *Plan) CheckInputs(inputs map[string][]float32) error {
	for _, b := range p.Inputs {
		if got := len(inputs[b.Name]); got != b.Size {
			return fmt.Errorf("input %q has %d elements; the graph takes %d", b.Name, got, b.Size)
		}
	}
	return nil
}

// Lower compiles the outputs and all of the graph's assignments.
func Lower(g *graph.Graph, outputs []graph.Value, options Options) (*Plan, error) {
	plan, err := lower(g, outputs, options)
	if err != nil {
		return nil, err
	}
	o := newOptimizer(plan, options)
	plan.Setup, plan.Steps = o.optimize(plan.Setup), recompute(o.optimize(plan.Steps))
	return plan, nil
}

// LowerPlainly is Lower without fusion or updates in place. The reference back
// end uses it, so that comparing against that back end also tests those passes.
func LowerPlainly(g *graph.Graph, outputs []graph.Value, options Options) (*Plan, error) {
	return lower(g, outputs, options)
}
