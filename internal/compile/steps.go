package compile

import (
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
)

// Step is one kernel's work. A back end may define steps of its own.
//
// What a step writes overlaps what it reads in two cases only: a Map's output,
// or a product's, may be the Same view as one of its inputs or addends.
type Step interface {
	Reads() []*View
	Writes() []*View
	Source() Origin
}

// Views returns all that a step reads and writes.
func Views(step Step) []*View { return append(step.Reads(), step.Writes()...) }

// Origin tells where in the model a step comes from.
type Origin struct {
	Path string
	// Exact asks for a product in full float32.
	Exact bool
}

// Source returns o, for the steps that embed it.
func (o Origin) Source() Origin { return o }

// Term is one line of a pointwise formula: a load, a constant or a primitive.
type Term struct {
	Kind  TermKind
	Input int     // Load: an index into the step's In
	Value float32 // Literal
	Fn    graph.Fn
	Args  []int // Apply: indices of earlier terms
}

// TermKind says which of a Term's fields count.
type TermKind uint8

// The kinds of term.
const (
	Load TermKind = iota
	Literal
	Apply
)

// Map evaluates a formula at every index of Shape, which all its views have,
// and stores term Results[i] in Out[i]. At an index it must load all inputs
// before it stores anything. Copies, transposes and fills are Maps too.
type Map struct {
	Origin
	Shape   graph.Shape
	In, Out []View
	Terms   []Term
	Results []int

	commit bool // the copy that replaces a variable's or a state's value
}

// Copy returns the Map that copies one view to another of the same shape.
func Copy(origin Origin, to, from View) *Map {
	m := &Map{Origin: origin, Shape: to.Shape, Out: []View{to}}
	m.Results = []int{m.load(from)}
	return m
}

// Reduce evaluates a formula at every index of Shape, which all of In have, and
// folds term Result with Fn (FnAdd or FnMax) along the axes [First, End). Out is
// dense, and has Shape with those axes of length 1.
type Reduce struct {
	Origin
	graph.ReduceSpec
	Shape  graph.Shape
	In     []View
	Terms  []Term
	Result int
	Out    View
}

// Product is what matrix products and convolutions share. Out is the product
// plus all Addends, which have its shape and a last stride of 1, and may be
// broadcast along the other axes, as a bias is.
type Product struct {
	Origin
	Addends []View
	Out     View
}

func (p *Product) product() *Product { return p }

// MatMul multiplies A [batch, m, k] by B [batch, k, n] into the dense Out
// [batch, m, n]. In each operand one of the last two strides is 1, and the other
// is at least that axis's length. The batch stride is not negative.
type MatMul struct {
	Product
	A, B View
}

// Conv is one of the three derivatives of the form
//
//	Σ X[b, t*Stride + j*Dilation - Padding, g*in + i] * W[g*out + o, i, j] * Y[b, t, g*out + o]
//
// over batch b, time t, tap j, group g and a group's in and out channels; X is
// zero outside its length. X and Y are dense; W is dense in Options.WeightOrder.
//
//	Op            A  B  Out
//	OpConv        X  W  Y
//	OpConvInput   Y  W  X   also the transposed convolution
//	OpConvWeight  X  Y  W   never has addends
//
// Y's length is always (X's + 2*Padding - Dilation*(taps-1) - 1)/Stride + 1.
type Conv struct {
	Product
	graph.ConvSpec
	Op   graph.Op
	A, B View
}

// Operands returns the views by their role in the form.
func (c *Conv) Operands() (x, w, y View) {
	switch c.Op {
	case graph.OpConv:
		return c.A, c.B, c.Out
	case graph.OpConvInput:
		return c.Out, c.B, c.A
	}
	return c.A, c.Out, c.B
}

// Gather copies row IDs[i] of In [rows, width] to row i of Out [n, width], or
// zeros if there is no such row. Its Adjoint instead sets each row of Out [rows,
// width] to the sum of the rows of In [n, width] that have its id. All are dense.
type Gather struct {
	Origin
	Adjoint      bool
	In, IDs, Out View
}

// STFT cuts In [batch, samples] into frames, Hop apart, multiplies them by
// Window [n] and stores their unscaled DFT in Out [batch, frames, 2*(n/2+1)]:
// all real parts, then all imaginary ones. Its Adjoint maps a spectrum to a
// signal by the transposed matrix: overlap-add of window[j] * Σₖ (re[k] cos θ -
// im[k] sin θ), θ = 2πjk/n, every bin counted once. All are dense.
// Options.RealFFT changes the form of both spectra.
type STFT struct {
	Origin
	Adjoint         bool
	Hop             int
	In, Window, Out View
}

// AllSum sets Out to the sum of all workers' In. Both are dense, and they may be given the same memory.
type AllSum struct {
	Origin
	In, Out View
}

// Loop runs Body for t = 0 … Steps-1, or the other way round. Loops do not nest.
type Loop struct {
	Origin
	Steps    int
	Backward bool
	Body     []Step
}

func refs(views []View, more ...*View) []*View {
	for i := range views {
		more = append(more, &views[i])
	}
	return more
}

func (l *Loop) gather(views func(Step) []*View) []*View {
	all := make([][]*View, len(l.Body))
	for i, step := range l.Body {
		all[i] = views(step)
	}
	return slices.Concat(all...)
}

// Reads and Writes, as Step asks.

func (m *Map) Reads() []*View      { return refs(m.In) }
func (m *Map) Writes() []*View     { return refs(m.Out) }
func (r *Reduce) Reads() []*View   { return refs(r.In) }
func (r *Reduce) Writes() []*View  { return []*View{&r.Out} }
func (m *MatMul) Reads() []*View   { return refs(m.Addends, &m.A, &m.B) }
func (c *Conv) Reads() []*View     { return refs(c.Addends, &c.A, &c.B) }
func (p *Product) Writes() []*View { return []*View{&p.Out} }
func (g *Gather) Reads() []*View   { return []*View{&g.In, &g.IDs} }
func (g *Gather) Writes() []*View  { return []*View{&g.Out} }
func (s *STFT) Reads() []*View     { return []*View{&s.In, &s.Window} }
func (s *STFT) Writes() []*View    { return []*View{&s.Out} }
func (a *AllSum) Reads() []*View   { return []*View{&a.In} }
func (a *AllSum) Writes() []*View  { return []*View{&a.Out} }
func (l *Loop) Reads() []*View     { return l.gather(Step.Reads) }
func (l *Loop) Writes() []*View    { return l.gather(Step.Writes) }
