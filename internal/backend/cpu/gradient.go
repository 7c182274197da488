package cpu

import (
	"github.com/syrinx-tts/syrinx/internal/backend/cpu/kernel"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

const (
	gradientRows  = 256      // rows summed in one pass
	gradientBlock = 64 << 10 // floats of a block of the weights
	gradientDepth = 64       // input channels that a block should have
	gradientCols  = 256      // output channels that it may have
	// minParts is how many tasks a long sum is cut into. It sets the order of the additions, so
	// it must not depend on the number of threads.
	minParts = 32
)

// weightGradient computes the weights of a one-phase correlation from its input and output: the
// sum over all items and rows of their outer products.
//
// It sums a block of the weights at a time. If there are few blocks it also cuts the rows into
// parts, each with its own copy of the sums, and a second job adds those up.
type weightGradient struct {
	correlation
	method gradientMethod
	adds   bool // to what the weights already hold

	depths, bands, panels blocks // a block is depths by bands; a band is some panels
	panelSize             int
	bundles               blocks // of blocks; those of narrow groups share cache lines of the operands
	spans                 spans
	parts                 blocks // of spans
	partials              place  // [part][block], if there are several parts
}

// gradientMethod is a way to sum a block's panels. Each lays them out in its own way.
type gradientMethod interface {
	// spareSize returns the floats of scratch that the other methods need at spare.
	spareSize(g *weightGradient) int
	// takeInput prepares what a span reads of the panel's input channels.
	takeInput(w *worker, g *weightGradient, spare kernel.Addr, p panel, s span)
	// accumulate adds the span's products to a panel of those channels.
	accumulate(w *worker, g *weightGradient, spare kernel.Addr, p panel, s span)
	// transfer copies the weights to a panel, or the other way.
	transfer(w *worker, p panel, spare kernel.Addr, toWeights bool)
}

func (b *builder) newWeightGradient(c correlation) *weightGradient {
	g := &weightGradient{correlation: c, spans: c.cutRows(gradientRows, 1)}
	g.panels = evenBlocks(c.cols, b.kernels.PanelWidth(), b.kernels.Lanes)
	slots, depthUnit := c.taps, 24 // a multiple of every tile's height
	if v := newWinograd(&g.correlation, false); v != nil {
		g.method, g.spans, slots, depthUnit = winogradGradient{v}, v.cutQuads(longQuads), v.slotCount(), lineFloats
	} else if d := (directGradient{&g.correlation}); c.cols < b.kernels.Lanes && d.consecutive(c.depth) > c.cols {
		g.method, g.panels.size, depthUnit = sidewaysGradient{d}, c.cols, b.kernels.PanelWidth()
	} else {
		g.method = d
	}
	width := clamp(gradientBlock/(slots*min(c.depth, gradientDepth)), g.panels.size, gradientCols)
	g.bands = evenBlocks(g.panels.count(), width/g.panels.size, 1)
	g.depths = evenBlocks(c.depth, gradientBlock/(slots*g.bands.size*g.panels.size), depthUnit)
	g.depths.size = min(g.depths.size, c.depth)
	g.panelSize = ints.RoundUp(g.depths.size*slots*g.panels.size, lineFloats)
	g.bundles = evenBlocks(g.blockCount(), min(gradientDepth/c.depth, gradientBlock/g.blockSize()), 1)

	bundles := g.bundles.count()
	parts := min(minParts/bundles, c.multiplies()/(bundles*minTaskWork))
	g.parts = evenBlocks(g.spans.count(), ints.CeilDiv(g.spans.count(), max(parts, 1)), 1)
	b.needScratch(g.bundles.size*g.blockSize() + g.method.spareSize(g))
	return g
}

func (g *weightGradient) blockCount() int { return g.groups * g.depths.count() * g.bands.count() }
func (g *weightGradient) blockSize() int  { return g.bands.size * g.panelSize }

// spare is the scratch after that for a bundle's sums.
func (g *weightGradient) spare(w *worker) kernel.Addr {
	return w.scratch.Plus(g.bundles.size * g.blockSize())
}

// partialsSize returns the floats that the given number of parts need.
func (g *weightGradient) partialsSize(parts int) int { return parts * g.blockCount() * g.blockSize() }

func (g *weightGradient) partial(w *worker, part int) kernel.Addr {
	return w.addr(g.partials).Plus(g.partialsSize(part))
}

// panel returns panel i of a block, if it has one, given the address of block 0.
func (g *weightGradient) panel(sums kernel.Addr, block, i int) (p panel, ok bool) {
	bands, depths := g.bands.count(), g.depths.count()
	first, count := g.bands.at(block % bands)
	p = panel{addr: sums.Plus(block*g.blockSize() + i*g.panelSize), stride: g.panels.size, group: block / bands / depths}
	p.first, p.depth = g.depths.at(block / bands % depths)
	p.col, p.cols = g.panels.at(first + i)
	return p, i < count
}

func (g *weightGradient) tasks() int { return g.parts.count() * g.bundles.count() }

func (g *weightGradient) run(w *worker, task int) {
	part := task / g.bundles.count()
	block, n := g.bundles.at(task % g.bundles.count())
	sums := w.scratch.Plus(-block * g.blockSize())
	if g.parts.count() > 1 {
		sums = g.partial(w, part)
	}
	g.start(w, sums, block, n, part)
	first, spans := g.parts.at(part)
	for i := range spans {
		if !w.inChain {
			g.wishAfter(w, block, first+i, first+spans)
		}
		g.accumulate(w, sums, block, n, g.spans.at(first+i))
	}
	if g.parts.count() == 1 {
		g.transferBlocks(w, sums, block, n, true)
	}
}

// wishAfter asks for what a block needs after a span: the next span's rows, or after the last one
// the place of its weights.
func (g *weightGradient) wishAfter(w *worker, block, span, end int) {
	w.wishes.reset()
	p, _ := g.panel(0, block, 0)
	p.cols = min(g.bands.size*g.panels.size, g.cols-p.col)
	if next := g.spans.at(span + 1); span+1 == end {
		if g.parts.count() == 1 {
			g.wishWeights(w, p)
		}
	} else if next.items == 1 && g.groups == 1 && g.dilation <= maxResidues {
		in := g.in.of(w, 0, next.item).from(next.first*g.step + g.phases[0].shift)
		w.wishes.addMatrix(in.fromCol(p.first), next.rows*g.step, p.depth)
		w.wishes.addMatrix(g.out.of(w, 0, next.item).from(next.first).fromCol(p.col), next.rows, p.cols)
	}
}

func (g *weightGradient) begin(w *worker, part int) {
	g.start(w, g.partial(w, part), 0, g.blockCount(), part)
}

func (g *weightGradient) tile(w *worker, part int, s span) {
	g.accumulate(w, g.partial(w, part), 0, g.blockCount(), s)
}

// start gives a part's sums of n blocks their first value.
func (g *weightGradient) start(w *worker, sums kernel.Addr, block, n, part int) {
	clear(sums.Plus(block * g.blockSize()).Floats(n * g.blockSize()))
	if g.adds && part == 0 {
		g.transferBlocks(w, sums, block, n, false)
	}
}

func (g *weightGradient) transferBlocks(w *worker, sums kernel.Addr, block, n int, toWeights bool) {
	for i := range n * g.bands.size {
		if p, ok := g.panel(sums, block+i/g.bands.size, i%g.bands.size); ok {
			g.method.transfer(w, p, g.spare(w), toWeights)
		}
	}
}

// accumulate adds a span's products to the sums of n blocks.
func (g *weightGradient) accumulate(w *worker, sums kernel.Addr, block, n int, s span) {
	for i := range n * g.bands.size {
		p, ok := g.panel(sums, block+i/g.bands.size, i%g.bands.size)
		if i%g.bands.size == 0 {
			g.method.takeInput(w, g, g.spare(w), p, s)
		}
		if ok {
			g.method.accumulate(w, g, g.spare(w), p, s)
		}
	}
}

// gradientTotal adds up the parts of a weight gradient, in order, and stores the result.
type gradientTotal struct {
	*weightGradient
	count int // of parts
}

func (t gradientTotal) tasks() int { return t.blockCount() * t.bands.size }

func (t gradientTotal) run(w *worker, task int) {
	p, ok := t.panel(t.partial(w, 0), task/t.bands.size, task%t.bands.size)
	if !ok {
		return
	}
	for part := 1; part < t.count; part++ {
		w.combine(kernel.Add, p.addr, p.addr.Plus(t.partialsSize(part)), t.panelSize)
	}
	t.method.transfer(w, p, t.spare(w), true)
}
