package cpu

import (
	"github.com/syrinx-tts/syrinx/internal/backend/cpu/kernel"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// directGradient sums panels laid out as [depth][tap][stride]. The kernel walks down the rows of
// both operands, so it copies those that are far apart.
type directGradient struct{ *correlation }

// outputSize is the scratch for the copy of the output, which that of the input follows.
func (d directGradient) outputSize(g *weightGradient) int {
	return ints.RoundUp(g.spans.items.size*max(g.spans.rows.size, tileRows)*g.panels.size, lineFloats)
}

func (d directGradient) spareSize(g *weightGradient) int {
	return d.outputSize(g) + g.spans.items.size*d.windowRows(max(g.spans.rows.size, tileRows))*g.depths.size
}

// consecutive returns how many inputs of one output are side by side in a copy of that many channels.
func (d directGradient) consecutive(channels int) int {
	if d.dilation == 1 {
		return d.taps * channels
	}
	return channels
}

// inputLayout locates the input that a span reads, as [item][tap][row][channel] with compact rows.
type inputLayout struct {
	addr      kernel.Addr
	item, tap int
	copied    bool
}

// locateInput leaves the input where it is if its rows are compact and there is no padding among
// them. In a copy, taps that are further apart than the span is long have rows of their own.
func (d directGradient) locateInput(w *worker, g *weightGradient, spare kernel.Addr, p panel, s span) inputLayout {
	in, first, rows := d.in.of(w, p.group, s.item), s.first*d.step+d.phases[0].shift, d.windowRows(s.rows)
	if in.row == p.depth && in.col == 1 && first >= 0 && first+rows <= d.length {
		return inputLayout{in.from(first).fromCol(p.first).addr, d.in.item, d.dilation * p.depth, false}
	}
	tap := d.dilation
	if reach := (s.rows-1)*d.step + 1; tap > reach {
		tap, rows = reach, d.taps*reach
	}
	return inputLayout{spare.Plus(d.outputSize(g)), rows * p.depth, tap * p.depth, true}
}

func (d directGradient) takeInput(w *worker, g *weightGradient, spare kernel.Addr, p panel, s span) {
	switch l := d.locateInput(w, g, spare, p, s); {
	case !l.copied:
	case l.tap == d.dilation*p.depth:
		d.copyWindow(w, l.addr, p.group, s, p.first, p.depth)
	default:
		for i := range s.items * d.taps {
			item, tap := i/d.taps, i%d.taps
			src := d.in.of(w, p.group, s.item+item).fromCol(p.first)
			first := s.first*d.step + d.phases[0].shift + tap*d.dilation
			w.copyPadded(matrix{l.addr.Plus(item*l.item + tap*l.tap), p.depth, 1}, src, first, d.length, l.tap/p.depth, p.depth)
		}
	}
}

// prepare sets the worker's product to sum over a span, with the input as A and the panel's output
// channels as B, which it copies to spare unless their rows are close together.
func (d directGradient) prepare(w *worker, g *weightGradient, spare kernel.Addr, p panel, s span) (tapStride int) {
	k, in := &w.product, d.locateInput(w, g, spare, p, s)
	k.Outer, k.Inner = s.items, s.rows
	k.A, k.OuterA, k.InnerA = in.addr, in.item, d.step*p.depth
	out := d.out.of(w, p.group, s.item).from(s.first).fromCol(p.col)
	if k.B, k.OuterB, k.InnerB = out.addr, d.out.item, out.row; out.col == 1 && out.row <= 2*p.stride {
		return in.tap
	}
	k.B, k.OuterB, k.InnerB = spare, s.rows*p.stride, p.stride
	for item := range s.items {
		w.copy(matrix{spare.Plus(item * k.OuterB), p.stride, 1}, out, s.rows, p.cols)
		out.addr = out.addr.Plus(d.out.item)
	}
	return in.tap
}

func (d directGradient) accumulate(w *worker, g *weightGradient, spare kernel.Addr, p panel, s span) {
	tapStride := d.prepare(w, g, spare, p, s)
	k := &w.product
	in, inputs, sums := k.A, matrix{row: 1, col: tapStride}, matrix{p.addr, d.taps * p.stride, p.stride}
	rows, calls := p.depth, d.taps
	if calls > rows { // the kernel takes the longer of the two axes
		rows, calls, inputs, sums = calls, rows, inputs.transposed(), sums.transposed()
	}
	for call := range calls {
		k.A, k.RowA = in.Plus(call*inputs.col), inputs.row
		w.multiplyInto(kernel.Rows{Addr: sums.fromCol(call).addr, Stride: sums.row}, rows, p.cols)
	}
}

func (d directGradient) transfer(w *worker, p panel, _ kernel.Addr, toWeights bool) {
	d.correlation.transfer(w, p, toWeights)
}

// sidewaysGradient is for outputs too few to fill a vector. Its panels are [col][tap][depth].
type sidewaysGradient struct{ directGradient }

func (d sidewaysGradient) accumulate(w *worker, g *weightGradient, spare kernel.Addr, p panel, s span) {
	tapStride := d.prepare(w, g, spare, p, s)
	k, run := &w.product, d.consecutive(p.depth)
	in, out, vectors := k.A, k.B, evenBlocks(run, w.kernels.PanelWidthFor(p.cols), w.kernels.Lanes)
	k.RowA, k.OuterA, k.OuterB, k.InnerA, k.InnerB = 1, k.OuterB, k.OuterA, k.InnerB, k.InnerA
	for tap := 0; tap < d.taps; tap += run / p.depth {
		for i := range vectors.count() {
			first, n := vectors.at(i)
			k.A, k.B = out, in.Plus(tap*tapStride+first)
			w.multiplyInto(kernel.Rows{Addr: p.addr.Plus(tap*p.depth + first), Stride: d.taps * p.depth}, p.cols, n)
		}
	}
}

func (d sidewaysGradient) transfer(w *worker, p panel, _ kernel.Addr, toWeights bool) {
	for col := range p.cols {
		plain := matrix{d.weights.of(w, p).Plus(col * d.weights.col), d.weights.tap, d.weights.depth}
		w.copyEitherWay(matrix{p.addr.Plus(col * d.taps * p.depth), p.depth, 1}, plain, d.taps, p.depth, toWeights)
	}
}

// winogradGradient sums panels at Winograd's points.
type winogradGradient struct{ *winograd }

func (v winogradGradient) outputSize(g *weightGradient) int {
	return v.stackSize(v.largestGrid(g.spans), g.panels.size)
}

func (v winogradGradient) spareSize(g *weightGradient) int {
	input := v.stackSize(v.withHalo(v.largestGrid(g.spans)), g.depths.size)
	return max(v.outputSize(g)+input, v.transferSize(g.panels.size))
}

func (v winogradGradient) takeInput(w *worker, g *weightGradient, spare kernel.Addr, p panel, s span) {
	v.transformInput(w, spare.Plus(v.outputSize(g)), v.grid(s), &p)
}

func (v winogradGradient) accumulate(w *worker, g *weightGradient, spare kernel.Addr, p panel, s span) {
	grid, k := v.grid(s), &w.product
	in, out := pointStack(spare.Plus(v.outputSize(g)), v.withHalo(grid), p.depth), pointStack(spare, grid, p.stride)
	v.transformOutput(w, kernel.OutputsToPoints, out, grid, &p)
	k.RowA, k.Outer = 1, 1
	k.Inner, k.InnerA, k.InnerB = grid.quads(), in.Stride, out.Stride
	for point := range v.points {
		for piece := range v.pieces {
			k.A, k.B = in.Addr.Plus(point*in.Step+piece*grid.items*grid.residues*in.Stride), out.Addr.Plus(point*out.Step)
			sums := v.weightsAt(&p, piece)
			w.multiplyInto(kernel.Rows{Addr: sums.Addr.Plus(point * sums.Step), Stride: p.stride}, p.depth, p.cols)
		}
	}
}
