package cpu

import (
	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/cpu/kernel"
	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// limitAddends returns at most n addends for a product, after adding a job that sums any more into
// its output.
func (b *builder) limitAddends(p *compile.Product, n int) []compile.View {
	if len(p.Addends) <= n {
		return p.Addends
	}
	if len(p.Addends) > 1 || !p.Addends[0].Same(p.Out) {
		sum := &compile.Map{Origin: p.Origin, Shape: p.Out.Shape, In: p.Addends, Out: []compile.View{p.Out}}
		for i := range p.Addends {
			last := len(sum.Terms)
			if sum.Terms = append(sum.Terms, compile.Term{Kind: compile.Load, Input: i}); i > 0 {
				sum.Terms = append(sum.Terms, compile.Term{Kind: compile.Apply, Fn: graph.FnAdd, Args: []int{last - 1, last}})
			}
		}
		sum.Results = []int{len(sum.Terms) - 1}
		b.jobs = append(b.jobs, b.helper("addends", b.newMapping(sum, outsideChain(sum.In...), outsideChain(sum.Out...))))
	}
	return []compile.View{p.Out}
}

// sumsRows reports whether a product is Aᵀ·B over many rows of both, as a weight's gradient is.
func sumsRows(m *compile.MatMul) bool {
	const manyRows = 32
	return m.A.Shape[2] >= manyRows && m.A.Shape[1] > 1 && m.A.Strides[1] == 1 && (m.B.Strides[2] == 1 || m.B.Shape[2] == 1)
}

func (b *builder) matMul(m *compile.MatMul) {
	if sumsRows(m) {
		b.addWeightGradient(b.matMulGradient(m, 1))
	} else {
		b.add(b.newProduct(b.matMulCorrelation(m, 1), m.B.Buffer, false))
	}
}

// rowsAsItems reads [batch, rows, channel] as one group a batch, its rows cut into items.
func (b *builder) rowsAsItems(v compile.View, items int) signal {
	return signal{b.place(v), v.Strides[0], v.Shape[1] / items * v.Strides[1], v.Strides[1], v.Strides[2]}
}

// pointwiseCorrelation is out = in·w, with one tap.
func (b *builder) pointwiseCorrelation(in, w, out compile.View, items int) correlation {
	rows := in.Shape[1] / items
	return correlation{
		groups: in.Shape[0], items: items, length: rows, taps: 1, depth: w.Shape[1], cols: w.Shape[2],
		step: 1, dilation: 1, spacing: 1, tapStep: 1, phases: []phase{{rows: rows, taps: 1}},
		in: b.rowsAsItems(in, items), out: b.rowsAsItems(out, items),
		weights: weights{place: b.place(w), group: w.Strides[0], depth: w.Strides[1], col: w.Strides[2]},
	}
}

func (b *builder) matMulCorrelation(m *compile.MatMul, items int) correlation {
	c := b.pointwiseCorrelation(m.A, m.B, m.Out, items)
	for _, addend := range b.limitAddends(&m.Product, kernel.MaxAddends) {
		c.addends = append(c.addends, b.rowsAsItems(addend, items))
	}
	return c
}

func (b *builder) matMulGradient(m *compile.MatMul, items int) *weightGradient {
	g := b.newWeightGradient(b.pointwiseCorrelation(m.A.Transposed(0, 2, 1), m.Out, m.B, items))
	g.adds = len(b.limitAddends(&m.Product, 0)) > 0
	return g
}

func (b *builder) conv(s *compile.Conv) {
	if c := b.convCorrelation(s); s.Op == graph.OpConvWeight {
		b.addWeightGradient(b.newWeightGradient(c))
	} else {
		b.add(b.newProduct(c, s.B.Buffer, false))
	}
}

func (b *builder) convCorrelation(s *compile.Conv) correlation {
	x, w, y := s.Operands()
	grouped := func(v compile.View) signal {
		return signal{b.place(v), v.Shape[2] / s.Groups, v.Strides[0], v.Strides[1], 1}
	}
	outs, ins, taps := w.Shape[0]/s.Groups, w.Shape[1], w.Shape[2]
	c := correlation{
		groups: s.Groups, items: x.Shape[0], length: x.Shape[1], taps: taps, depth: ins, cols: outs,
		step: s.Stride, dilation: s.Dilation, spacing: 1, tapStep: 1,
		phases: []phase{{rows: y.Shape[1], taps: taps, shift: -s.Padding}},
		in:     grouped(x), out: grouped(y),
		weights: weights{place: b.place(w), group: outs * ins * taps, tap: 1, depth: taps, col: ins * taps},
	}
	if s.Op == graph.OpConvInput {
		c = c.transposed()
	}
	for _, addend := range b.limitAddends(&s.Product, kernel.MaxAddends) {
		c.addends = append(c.addends, grouped(addend))
	}
	return c
}

// transposed returns the adjoint of a one-phase correlation. Each row of what was the input is
// reached by every so many taps only, so the rows fall into as many phases as the step was long.
func (c correlation) transposed() correlation {
	was, common := c, ints.GCD(c.step, c.dilation)
	c.in, c.out, c.length = was.out, was.in, was.rows()
	c.depth, c.cols, c.weights.depth, c.weights.col = was.cols, was.depth, was.weights.col, was.weights.depth
	c.step, c.spacing, c.dilation, c.tapStep = 1, was.step, was.dilation/common, -was.step/common
	c.phases = nil
	for first := range min(was.step, was.length) {
		p := phase{first: first, rows: ints.CeilDiv(was.length-first, was.step)}
		for tap := range c.taps {
			if row := first - was.phases[0].shift - tap*was.dilation; row%was.step == 0 {
				p.tap, p.taps, p.shift = tap, p.taps+1, row/was.step
			}
		}
		c.phases = append(c.phases, p)
	}
	return c
}
