package cpu

import (
	"math/bits"

	"github.com/syrinx-tts/syrinx/internal/backend/cpu/kernel"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// winograd computes a correlation of step 1 with about half the multiplications.
//
// The rows fall into quads: four rows a dilation apart. Quad (block, residue) starts at row
// 4*dilation*block + residue. Inputs and taps are carried to a few points, multiplied there, and
// carried back. A long filter is cut into pieces of four taps; since each piece then reads the next
// block's inputs, all share one transformed input.
type winograd struct {
	*correlation
	pieceTaps, pieces, points int
}

const (
	minWinogradChannels = 32 // with fewer, the changes of basis cost what the products save
	maxResidues         = tileRows / kernel.Outputs
)

// newWinograd returns nil unless the method applies and saves enough. Fixed weights are
// transformed only once, so for them the choice, and with it the rounding, ignores the batch.
func newWinograd(c *correlation, fixed bool) *winograd {
	wide := func(channels int) bool { return channels >= minWinogradChannels && channels%lineFloats == 0 }
	if c.step != 1 || c.spacing != 1 || c.taps < kernel.MinTaps || !wide(c.depth) || !wide(c.cols) {
		return nil
	}
	v := &winograd{correlation: c, pieceTaps: c.taps}
	if c.taps > kernel.MaxTaps {
		v.pieceTaps = kernel.Outputs
	}
	v.pieces, v.points = ints.CeilDiv(c.taps, v.pieceTaps), kernel.Points(v.pieceTaps)
	weightCost := 12 // of transforming a weight, in quads
	if fixed {
		weightCost = 0
	}
	quads := c.items * ints.CeilDiv(c.rows(), v.blockRows()) * c.dilation
	if 4*(quads+weightCost)*v.slotCount() > 3*c.items*c.rows()*c.taps {
		return nil
	}
	return v
}

func (v *winograd) blockRows() int { return kernel.Outputs * v.dilation }

// slotCount is what the number of taps becomes.
func (v *winograd) slotCount() int { return v.pieces * v.points }

// cutQuads cuts the rows into spans of about that many quads, along the boundaries of blocks.
func (v *winograd) cutQuads(quads int) spans {
	residues := evenBlocks(v.dilation, maxResidues, 1)
	s := v.cutRows(max(1, quads/residues.size)*v.blockRows(), v.blockRows())
	s.residues = residues
	return s
}

// grid is the quads of a span. They are numbered by block, then item, then residue.
type grid struct {
	span
	blocks int
}

func (v *winograd) grid(s span) grid {
	if s.residues == 0 {
		s.residues = v.dilation
	}
	return grid{s, ints.CeilDiv(s.rows, v.blockRows())}
}

func (g grid) quads() int { return g.blocks * g.items * g.residues }

// withHalo adds the blocks that only the later pieces read.
func (v *winograd) withHalo(g grid) grid { return grid{g.span, g.blocks + v.pieces - 1} }

// largestGrid bounds the grids of the given spans and of a chain's tiles.
func (v *winograd) largestGrid(s spans) grid {
	g := v.grid(span{items: s.items.size, rows: s.rows.size, residues: s.residues.size})
	if v.dilation <= maxResidues {
		g.blocks = max(g.blocks, ints.CeilDiv(ints.CeilDiv(tileRows, v.blockRows()), g.items))
	}
	return g
}

// pointStack lays out a grid's values at the points.
func pointStack(addr kernel.Addr, g grid, channels int) kernel.Stack {
	return kernel.Stack{Addr: addr, Step: oddLines(g.quads() * channels), Stride: channels}
}

func (v *winograd) stackSize(g grid, channels int) int {
	return v.points * pointStack(0, g, channels).Step
}

// passage is a change of basis between the rows of a signal and the points.
type passage struct {
	change         kernel.Change
	rows           *signal
	group, channel int
	shift, end     int // quad 0 starts at row shift; rows outside [0, end) do not exist
	points         kernel.Stack
	channels       int
}

// transformInput carries some channels of the input that a grid reads to the points.
func (v *winograd) transformInput(w *worker, dst kernel.Addr, g grid, p *panel) kernel.Stack {
	g = v.withHalo(g)
	points := pointStack(dst, g, p.depth)
	v.transform(w, g, &passage{kernel.InputsToPoints, &v.in, p.group, p.first, v.phases[0].shift, v.length, points, p.depth})
	return points
}

// transformOutput carries a panel's columns of the output to or from the points.
func (v *winograd) transformOutput(w *worker, change kernel.Change, points kernel.Stack, g grid, p *panel) {
	v.transform(w, g, &passage{change, &v.out, p.group, p.col, 0, g.first + g.rows, points, p.cols})
}

// present returns a bit for each of count rows, from the given one and a dilation apart, that exists.
func (v *winograd) present(row, count, end int) (bits int) {
	for j := range count {
		if at := row + j*v.dilation; at >= 0 && at < end {
			bits |= 1 << j
		}
	}
	return bits
}

// transform cuts a grid into boxes of quads that have the same rows present.
func (v *winograd) transform(w *worker, g grid, p *passage) {
	count := kernel.Outputs
	if p.change == kernel.InputsToPoints {
		count = v.points
	}
	for block := 0; block < g.blocks; {
		row := g.first + g.residue + p.shift + block*v.blockRows()
		if room := p.end - row - g.residues - (count-1)*v.dilation; row >= 0 && room >= 0 {
			n := min(g.blocks-block, room/v.blockRows()+1)
			v.transformBox(w, g, p, box{block, 0, [3]int{n, g.items, g.residues}, 1<<count - 1})
			block += n
			continue
		}
		for first := 0; first < g.residues; {
			bits, n := v.present(row+first, count, p.end), 1
			for first+n < g.residues && v.present(row+first+n, count, p.end) == bits {
				n++
			}
			v.transformBox(w, g, p, box{block, first, [3]int{1, g.items, n}, bits})
			first += n
		}
		block++
	}
}

// box is some of a grid's quads: a number of blocks, items and residues from a first one.
type box struct {
	block, residue int
	size           [3]int
	present        int
}

// transformBox gives the kernel the longest side of a box, and walks the other two.
func (v *winograd) transformBox(w *worker, g grid, p *passage, b box) {
	long := 2
	for side := range 2 {
		if b.size[side] > b.size[long] {
			long = side
		}
	}
	rows, t := b.size[long], &w.transformation
	b.size[long] = 1
	for i := range b.size[0] * b.size[1] * b.size[2] {
		block, item, residue := b.block+i/b.size[2]/b.size[1], i/b.size[2]%b.size[1], b.residue+i%b.size[2]
		rowsOf := func(s *signal) kernel.Stack {
			row := g.first + g.residue + p.shift + block*v.blockRows() + residue
			strides := [3]int{v.blockRows() * s.time, s.item, s.time}
			return kernel.Stack{Addr: s.of(w, p.group, g.item+item).from(row).addr.Plus(p.channel), Step: v.dilation * s.time, Stride: strides[long]}
		}
		points := p.points
		points.Addr = points.Addr.Plus(((block*g.items+item)*g.residues + residue) * points.Stride)
		points.Stride *= [3]int{g.items * g.residues, g.residues, 1}[long]

		t.Rows, t.Cols = rows, p.channels
		if p.change != kernel.PointsToOutputs {
			t.Src, t.Dst, t.Present, t.Results = rowsOf(p.rows), points, b.present, v.points
		} else if t.Src, t.Dst, t.Present, t.Results = points, rowsOf(p.rows), -1, bits.Len(uint(b.present)); t.Results == 0 {
			return
		}
		t.Addends = len(v.addends)
		for j := range v.addends {
			t.Add[j] = rowsOf(&v.addends[j])
		}
		w.kernels.Transform(p.change, v.pieceTaps, t)
	}
}

// weightsAt returns a piece's weights at the points, in a panel laid out as [point][piece][depth][stride].
func (v *winograd) weightsAt(p *panel, piece int) kernel.Stack {
	return kernel.Stack{Addr: p.addr.Plus(piece * p.depth * p.stride), Step: v.pieces * p.depth * p.stride, Stride: p.stride}
}

// transferDepth is how much of a panel passes through a temporary at a time.
const transferDepth = 16

func (v *winograd) transferSize(stride int) int { return transferDepth * v.taps * stride }

// transfer is [correlation.transfer] for a panel at the points. It goes through spare.
func (v *winograd) transfer(w *worker, p panel, spare kernel.Addr, toWeights bool) {
	t := &w.transformation
	for done := 0; done < p.depth; done += transferDepth {
		part := p
		part.addr, part.first, part.depth = spare, p.first+done, min(transferDepth, p.depth-done)
		if !toWeights {
			v.correlation.transfer(w, part, false)
		}
		for piece := range v.pieces {
			first := piece * v.pieceTaps
			count, points := min(v.pieceTaps, v.taps-first), v.weightsAt(&p, piece)
			points.Addr = points.Addr.Plus(done * p.stride)
			taps := kernel.Stack{Addr: spare.Plus((v.phases[0].tap + first*v.tapStep) * p.stride), Step: v.tapStep * p.stride, Stride: v.taps * p.stride}
			if t.Rows, t.Cols = part.depth, p.cols; toWeights {
				t.Src, t.Dst, t.Present, t.Results = points, taps, -1, count
				w.kernels.Transform(kernel.PointsToTaps, v.pieceTaps, t)
			} else {
				t.Src, t.Dst, t.Present, t.Results = taps, points, 1<<count-1, v.points
				w.kernels.Transform(kernel.TapsToPoints, v.pieceTaps, t)
			}
		}
		if toWeights {
			v.correlation.transfer(w, part, true)
		}
	}
}
