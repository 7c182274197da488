package cpu

import (
	"github.com/syrinx-tts/syrinx/internal/backend/cpu/kernel"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// stretch is memory that a worker will soon need. Products leave the memory bus idle, so they
// fetch it into the cache as they go, a line at each step of their sums.
type stretch struct {
	addr                 kernel.Addr
	rows, stride, floats int
	link                 int // of a chain, which needs it
}

// wishList is the stretches that are still to fetch, most urgent first.
type wishList struct {
	stretches [32]stretch
	next, end int
}

func (l *wishList) reset() { l.next, l.end = 0, 0 }

func (l *wishList) add(s stretch) {
	if s.stride == s.floats {
		s.rows, s.floats = 1, s.rows*s.floats
	}
	if l.end < len(l.stretches) && s.floats > 0 {
		l.stretches[l.end] = s
		l.end++
	}
}

// addMatrix adds a matrix, if one of its axes is contiguous.
func (l *wishList) addMatrix(m matrix, rows, cols int) {
	if m.col != 1 {
		m, rows, cols = m.transposed(), cols, rows
	}
	if m.col == 1 {
		l.add(stretch{addr: m.addr, rows: rows, stride: m.row, floats: cols})
	}
}

// dropThrough forgets what the links up to the given one need, since it is too late for that.
func (l *wishList) dropThrough(link int) {
	for l.next < l.end && l.stretches[l.next].link <= link {
		l.next++
	}
}

// take has a product fetch from the first stretch during at most so many tiles, and returns how many.
func (l *wishList) take(k *kernel.Product, tiles int) int {
	s, steps := &l.stretches[l.next], k.Outer*k.Inner
	k.Ahead = s.addr
	switch {
	case s.rows == 1: // each tile takes the next piece
		k.AheadStep, k.AheadTile = lineFloats, steps*lineFloats
	case s.rows == steps: // or column of lines
		k.AheadStep, k.AheadTile = s.stride, lineFloats
	default: // or row
		k.AheadStep, k.AheadTile = min(lineFloats, ints.CeilDiv(s.floats, steps)), s.stride
	}
	if s.rows == 1 || s.rows == steps {
		tiles = min(tiles, ints.CeilDiv(s.floats, k.AheadTile))
		s.floats -= tiles * k.AheadTile
	} else {
		tiles = min(tiles, s.rows)
		s.rows -= tiles
	}
	if s.addr = s.addr.Plus(tiles * k.AheadTile); s.rows <= 0 || s.floats <= 0 {
		l.next++
	}
	return tiles
}

// multiply runs the worker's product, and works through its wish list meanwhile.
func (w *worker) multiply(rows, cols int) {
	k := &w.product
	for height := w.kernels.TileHeight(cols); rows > 0; {
		n := rows
		if w.wishes.next == w.wishes.end {
			k.Ahead, k.AheadStep, k.AheadTile = k.B, 0, 0
		} else if piece := height * w.wishes.take(k, ints.CeilDiv(rows, height)); piece+2*height <= rows {
			n = piece
		}
		w.kernels.Multiply(k, n, cols)
		rows -= n
	}
}

// wishWeights adds the weights of a panel, where the graph keeps them, to the wish list.
func (c *correlation) wishWeights(w *worker, p panel) {
	v := &c.weights
	switch addr := v.of(w, p); {
	case v.depth == c.taps:
		w.wishes.addMatrix(matrix{addr, v.col, 1}, p.cols, p.depth*c.taps)
	case v.col == c.taps:
		w.wishes.addMatrix(matrix{addr, v.depth, 1}, p.depth, p.cols*c.taps)
	}
}

// wishPanel asks for the weights of a block of a unit, unless they are in the cache anyway. A
// chain's never are asked for: they are small, and the wish list is the chain's own.
func (l *panelling) wishPanel(w *worker, c *correlation, unit, block int) {
	if l.packedSize() <= smallWeights || w.inChain {
		return
	}
	w.wishes.reset()
	switch p := l.panel(w, unit, block); {
	case unit == l.units.total || c.items*c.rows() <= w.kernels.TileHeight(l.panels.size):
	case l.packing >= ahead:
		w.wishes.add(stretch{addr: p.addr, rows: 1, floats: l.floats(p.depth * l.slots * p.stride)})
	default:
		c.wishWeights(w, p)
	}
}
