package kernel

import (
	"cmp"
	"math"
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// Nest is a step that evaluates a formula at every index of a Map's shape. Along an axis on which the output's stride
// is zero, the results are folded with Fold; there must then be one output.
type Nest struct {
	compile.Map
	Fold   graph.Fn
	Bounds []Bound
	// Rounded asks for a product's operands in bfloat16.
	Rounded bool

	share Share // unless it is just its Map
}

// Bound makes input number Input read as zero, except where 0 <= Offset + Σ index*Strides < Length.
type Bound struct {
	Input, Offset int
	Strides       []int
	Length        int
}

// FromReduce returns the reduction as a Nest.
func FromReduce(r *compile.Reduce) *Nest {
	out := r.Out
	out.Shape, out.Strides = r.Shape, slices.Clone(out.Strides)
	clear(out.Strides[r.First:r.End])
	return &Nest{Fold: r.Fn, share: Share{r, 1}, Map: compile.Map{
		Origin: r.Origin, Shape: r.Shape, In: r.In, Out: []compile.View{out}, Terms: r.Terms, Results: []int{r.Result},
	}}
}

// FromMatMul returns a product without addends as a Nest, which suits it when one of its sides is 1.
func FromMatMul(m *compile.MatMul) *Nest {
	shape := graph.Shape{m.Out.Shape[0], m.Out.Shape[1], m.Out.Shape[2], m.A.Shape[2]}
	a, b, out := m.A.Strides, m.B.Strides, m.Out.Strides
	n := SumOfProducts(m.Origin,
		restride(m.A, 0, shape, a[0], a[1], 0, a[2]),
		restride(m.B, 0, shape, b[0], 0, b[2], b[1]),
		restride(m.Out, 0, shape, out[0], out[1], out[2], 0))
	n.share = Share{m, 1}
	return n
}

// FromConv returns a convolution without addends as Nests, over [batch, time, group, out, tap, in].
func FromConv(c *compile.Conv) []*Nest {
	x, w, y := c.Operands()
	out, in := w.Shape[0]/c.Groups, w.Shape[1]
	shape := graph.Shape{y.Shape[0], y.Shape[1], c.Groups, out, w.Shape[2], in}
	// Each of these views an operand from a position, which moves so far with time and with the tap.
	viewX := func(at, time, tap int) compile.View {
		row := x.Shape[2]
		return restride(x, at*row, shape, x.Shape[1]*row, time*row, in, 0, tap*row, 1)
	}
	viewY := func(at, time, tap int) compile.View {
		row := y.Shape[2]
		return restride(y, at*row, shape, y.Shape[1]*row, time*row, out, 1, tap*row, 0)
	}
	viewW := func(at, tap int) compile.View {
		s := w.Strides
		return restride(w, at*s[2], shape, 0, 0, out*s[0], s[0], tap*s[2], s[1])
	}
	if c.Op != graph.OpConvInput {
		other, result := viewW(0, 1), viewY(0, 1, 0)
		if c.Op == graph.OpConvWeight {
			other, result = result, other
		}
		n := SumOfProducts(c.Origin, viewX(-c.Padding, c.Stride, c.Dilation), other, result)
		n.bound(0, x.Shape[1], -c.Padding, 0, c.Stride, 0, 0, c.Dilation, 0)
		n.share = Share{c, 1}
		return []*Nest{n}
	}
	// The positions of x that are equal modulo the stride meet the same evenly spaced taps.
	var nests []*Nest
	phases := min(c.Stride, x.Shape[1])
	for phase := range phases {
		first, spacing, count := phaseTaps(c.ConvSpec, phase, w.Shape[2])
		shape[1], shape[4] = ints.CeilDiv(x.Shape[1]-phase, c.Stride), max(count, 1)
		at, back := (phase+c.Padding-first*c.Dilation)/c.Stride, -spacing*c.Dilation/c.Stride
		if count == 0 {
			at = y.Shape[1] // all padding
		}
		n := SumOfProducts(c.Origin, viewY(at, 1, back), viewW(first, spacing), viewX(phase, c.Stride, 0))
		n.bound(0, y.Shape[1], at, 0, 1, 0, 0, back, 0)
		n.share = Share{c, phases}
		nests = append(nests, n)
	}
	return nests
}

// phaseTaps finds the taps that reach the input positions phase, phase + stride, ...
func phaseTaps(spec graph.ConvSpec, phase, taps int) (first, spacing, count int) {
	var found []int
	for tap := range taps {
		if (phase+spec.Padding-tap*spec.Dilation)%spec.Stride == 0 {
			found = append(found, tap)
		}
	}
	switch len(found) {
	case 0:
		return 0, 0, 0
	case 1:
		return found[0], 0, 1
	}
	return found[0], found[1] - found[0], len(found)
}

// OverlapAdd returns Nests that set the dense signal [batch, samples] to the sum of the dense frames [batch, count,
// n], each times window [n], hop apart. They run over [batch, whole hops, sample in a hop, frames back].
func OverlapAdd(origin compile.Origin, signal, frames, window compile.View, hop int) []*Nest {
	batch, samples, count, size := signal.Shape[0], signal.Shape[1], frames.Shape[1], frames.Shape[2]
	var nests []*Nest
	add := func(first, hops, width int) {
		if hops*width == 0 {
			return
		}
		shape := graph.Shape{batch, hops, width, ints.CeilDiv(size, hop)}
		n := SumOfProducts(origin,
			restride(frames, first*size, shape, count*size, size, 1, hop-size),
			restride(window, 0, shape, 0, 0, 1, hop),
			restride(signal, first*hop, shape, samples, hop, 1, 0))
		n.bound(0, count, first, 0, 1, 0, -1)
		n.bound(0, size, 0, 0, 0, 1, hop)
		n.bound(1, size, 0, 0, 0, 1, hop)
		nests = append(nests, n)
	}
	add(0, samples/hop, hop)
	add(samples/hop, 1, samples%hop)
	return nests
}

// SumOfProducts returns the Nest that multiplies two views of one shape, and sums where out is broadcast.
func SumOfProducts(origin compile.Origin, a, b, out compile.View) *Nest {
	return &Nest{Fold: graph.FnAdd, Map: compile.Map{
		Origin: origin, Shape: out.Shape, In: []compile.View{a, b}, Out: []compile.View{out}, Results: []int{2},
		Terms: []compile.Term{
			{Kind: compile.Load, Input: 0},
			{Kind: compile.Load, Input: 1},
			{Kind: compile.Apply, Fn: graph.FnMul, Args: []int{0, 1}},
		},
	}}
}

// bound adds a Bound, unless no index breaks it.
func (n *Nest) bound(input, length, offset int, strides ...int) {
	if low, high := Extent(compile.View{Offset: offset, Shape: n.Shape, Strides: strides}); low < 0 || high >= length {
		n.Bounds = append(n.Bounds, Bound{Input: input, Offset: offset, Strides: strides, Length: length})
	}
}

// Extent returns the first and last positions in its buffer that a view names, in iteration 0.
func Extent(v compile.View) (low, high int) {
	low, high = v.Offset, v.Offset
	for axis, length := range v.Shape {
		reach := (length - 1) * v.Strides[axis]
		low, high = low+min(reach, 0), high+max(reach, 0)
	}
	return low, high
}

func extentsMeet(v, w compile.View) bool {
	lowV, highV := Extent(v)
	lowW, highW := Extent(w)
	return lowV <= highW && lowW <= highV
}

func restride(v compile.View, offset int, shape graph.Shape, strides ...int) compile.View {
	v.Offset += offset
	v.Shape, v.Strides = slices.Clone(shape), strides
	return v
}

// Launches returns the kernels that run the nest: two, if a long fold is split over blocks.
func (n *Nest) Launches(halves Halves) []*Launch {
	var launches []*Launch
	for _, t := range n.tilings(halves) {
		launches = append(launches, t.launch())
	}
	return launches
}

func (n *Nest) tilings(halves Halves) []*tiling {
	t := newTiling(n, halves)
	t.split()
	if t.splits == 1 {
		return []*tiling{t}
	}
	return []*tiling{t, newTiling(t.divertToPartials(), halves)}
}

// work says which of the compiler's steps the nest computes.
func (n *Nest) work() Share { return cmp.Or(n.share, Share{&n.Map, 1}) }

// small reports whether 32 bits hold every index, with room for padding and a grid's overshoot.
func (n *Nest) small() bool {
	return !slices.ContainsFunc(compile.Views(n), func(v *compile.View) bool { return v.Buffer.Size > math.MaxInt32/2 })
}

// Folds reports whether the nest is more than a pointwise formula.
func (n *Nest) Folds() bool {
	for axis, length := range n.Shape {
		if length > 1 && n.Out[0].Strides[axis] == 0 {
			return true
		}
	}
	return false
}
