package cpu

import (
	"github.com/syrinx-tts/syrinx/internal/backend/cpu/kernel"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// narrowFilter computes the output of a correlation whose groups have too few output channels to
// fill a vector. It turns a tile channels-first, so that vectors run along time and the weights,
// however they are stored, are the operand that is broadcast.
type narrowFilter struct {
	correlation
	times, bundles, depths blocks // bundles are groups that are turned together
	inRow, outRow          int    // strides of the turned input and output
}

// turnedFloats is about the size of a turned tile of the input.
const turnedFloats = 32 << 10

func (b *builder) newNarrowFilter(c correlation) *narrowFilter {
	f := &narrowFilter{correlation: c, bundles: blocks{c.groups, 1}, depths: evenBlocks(c.depth, 256, 1)}
	adjacent := func(v signal, channels int) bool { return v.group == channels*v.channel }
	together := adjacent(c.in, c.depth) && adjacent(c.out, c.cols) && c.depth <= lineFloats
	for _, addend := range c.addends {
		together = together && adjacent(addend, c.cols)
	}
	if together {
		f.bundles = evenBlocks(c.groups, ints.CeilDiv(lineFloats, min(c.depth, c.cols)), 1)
	}
	channels := f.bundles.size * f.depths.size * c.step
	f.times = evenBlocks(c.rows(), clamp(turnedFloats/channels, 64, 1024), 64)

	rows := max(f.times.size, tileRows)
	f.inRow, f.outRow = oddLines(ints.CeilDiv(c.windowRows(rows), c.step)), oddLines(rows)
	b.needScratch(channels*f.inRow + (len(c.phases)+1)*f.bundles.size*c.cols*f.outRow)
	return f
}

func (f *narrowFilter) tasks() int { return f.items * f.times.count() * f.bundles.count() }

func (f *narrowFilter) run(w *worker, task int) {
	bundles, times := f.bundles.count(), f.times.count()
	s := span{item: task / bundles / times, items: 1}
	s.first, s.rows = f.times.at(task / bundles % times)
	f.compute(w, s, task%bundles)
}

func (f *narrowFilter) tile(w *worker, _ int, s span) {
	for bundle := range f.bundles.count() {
		f.compute(w, s, bundle)
	}
}

// sums returns the turned output of a phase. The one after the last phase's is a temporary.
func (f *narrowFilter) sums(w *worker, phase int) matrix {
	return matrix{w.scratch.Plus(phase * f.bundles.size * f.cols * f.outRow), 1, f.outRow}
}

// phaseOf returns the rows of v that a span covers in one phase, and their number.
func (f *narrowFilter) phaseOf(w *worker, v *signal, group int, s span, p *phase) (matrix, int) {
	m := v.of(w, group, s.item).from(p.first + s.first*f.spacing)
	m.row *= f.spacing
	return m, min(s.rows, p.rows-s.first)
}

func (f *narrowFilter) compute(w *worker, s span, bundle int) {
	group, groups := f.bundles.at(bundle)
	cols, spare := groups*f.cols, f.sums(w, len(f.phases))
	clear(w.scratch.Floats(len(f.phases) * f.bundles.size * f.cols * f.outRow))
	for i := range f.phases {
		for j := range f.addends {
			addend, rows := f.phaseOf(w, &f.addends[j], group, s, &f.phases[i])
			w.copy(spare, addend, rows, cols)
			w.combine(kernel.Add, f.sums(w, i).addr, spare.addr, cols*f.outRow)
		}
	}
	turned := f.sums(w, len(f.phases)+1).addr
	for block := range f.depths.count() {
		first, depth := f.depths.at(block)
		f.turn(w, turned, s, group, first, groups*depth)
		for g := range groups {
			weights := w.addr(f.weights.place).Plus((group+g)*f.weights.group + first*f.weights.depth)
			for i := range f.phases {
				sums := f.sums(w, i).addr.Plus(g * f.cols * f.outRow)
				f.accumulate(w, sums, turned.Plus(g*depth*f.step*f.inRow), weights, &f.phases[i], depth, s.rows)
			}
		}
	}
	for i := range f.phases {
		out, rows := f.phaseOf(w, &f.out, group, s, &f.phases[i])
		w.copy(out, f.sums(w, i), rows, cols)
	}
}

// turn copies the input that a span reads as [channel][row mod step][row / step], so that the
// inputs of consecutive outputs are consecutive whatever the step.
func (f *narrowFilter) turn(w *worker, dst kernel.Addr, s span, group, channel, channels int) {
	shift, _ := f.reach()
	in := f.in.of(w, group, s.item)
	for residue := range f.step {
		start := s.first*f.step + shift + residue
		first := ints.CeilDiv(start+1, f.step) - 1
		src := matrix{in.from(start - first*f.step).fromCol(channel).addr, f.step * in.row, in.col}
		w.copyPadded(matrix{dst.Plus(residue * f.inRow), 1, f.step * f.inRow}, src, first,
			ints.CeilDiv(f.length-start+first*f.step, f.step), ints.CeilDiv(f.windowRows(s.rows)-residue, f.step), channels)
	}
}

// accumulate adds one group's products to its sums, taking together the taps a step apart.
func (f *narrowFilter) accumulate(w *worker, sums, turned, weights kernel.Addr, p *phase, depth, rows int) {
	shift, _ := f.reach()
	k, width := &w.product, w.kernels.PanelWidth()
	for tap := range min(f.step, p.taps) {
		k.Outer, k.OuterA, k.OuterB = ints.CeilDiv(p.taps-tap, f.step), f.step*f.tapStep*f.weights.tap, f.dilation
		k.Inner, k.InnerA, k.InnerB = depth, f.weights.depth, f.step*f.inRow
		longerInside(k)
		row := p.shift - shift + tap*f.dilation
		for t := 0; t < rows; t += width {
			k.A, k.RowA = weights.Plus((p.tap+tap*f.tapStep)*f.weights.tap), f.weights.col
			k.B = turned.Plus(row%f.step*f.inRow + row/f.step + t)
			w.multiplyInto(kernel.Rows{Addr: sums.Plus(t), Stride: f.outRow}, f.cols, min(width, rows-t))
		}
	}
}
