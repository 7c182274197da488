package cpu

import (
	"github.com/syrinx-tts/syrinx/internal/compile"
)

// product is a job that a chain can also run a tile at a time.
type product interface {
	job
	tiled
}

// pickProduct picks the method for a correlation's output, given whether its weights never change.
func (b *builder) pickProduct(c correlation, fixed bool) product {
	const manyRows = 32 // more than a batch of sentences, whose size must not change their rounding
	if 2*c.cols <= b.kernels.Lanes && c.rows() >= manyRows && c.depth*c.taps >= c.cols {
		return b.newNarrowFilter(c)
	}
	if v := newWinograd(&c, fixed); v != nil {
		return b.newWinogradFilter(v)
	}
	return b.newFilter(c)
}

// newProduct is pickProduct for weights in the given buffer. If they are used often enough, it also
// arranges for them to be packed beforehand.
func (b *builder) newProduct(c correlation, weights *compile.Buffer, chained bool) product {
	picked := b.pickProduct(c, weights.Fixed)
	f, ok := picked.(packable)
	if !ok {
		return picked
	}
	const manySpans = 4
	l, inLoop := f.layout(), b.changing != nil
	size := l.packedSize()
	switch invariant := c.weights.advance == 0 && !b.changing[weights]; {
	case l.packing == inPlace && (size <= smallWeights || c.weights.depth == l.panels.size):
	case invariant && weights.Fixed && b.fixedReady && c.scaling == nil:
		if l.packing = ahead; b.halfWeights && inLoop && c.taps == 1 && c.depth*c.cols > smallWeights && !b.current.Source().Exact {
			l.packing = halved
		}
		packed := compile.View{Buffer: &compile.Buffer{Kind: compile.Derived, Size: l.floats(size)}}
		b.recipes[packed.Buffer] = b.packingOf(f, &c, weights)
		if packer := packAhead(f, l.packing, b.place(packed)); b.lacks(packed.Buffer) {
			b.packers, b.packedFrom[weights] = append(b.packers, b.helper("pack", packer)), true
		}
		b.uses[c.weights.buffer]--
	case invariant && inLoop:
		b.beforeLoop = append(b.beforeLoop, b.helper("pack", packAhead(f, ahead, b.stage(size))))
	case l.packing == justInTime && (chained || size <= smallWeights && l.spans.count() > 1 || l.spans.count() >= manySpans):
		b.jobs = append(b.jobs, b.helper("pack", packAhead(f, ahead, b.stage(size))))
	}
	return f
}

func (b *builder) addWeightGradient(g *weightGradient) {
	b.add(g)
	if g.parts.count() > 1 {
		b.jobs = append(b.jobs, b.totalOf(g, g.parts.count()))
	}
}

// totalOf gives the parts of a weight gradient their memory, and returns the job that adds them up.
func (b *builder) totalOf(g *weightGradient, parts int) *entry {
	g.partials = b.stage(g.partialsSize(parts))
	return b.helper("total", gradientTotal{g, parts})
}
