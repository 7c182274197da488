package cpu

import (
	"github.com/syrinx-tts/syrinx/internal/backend/cpu/kernel"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// worker is the state of one thread. Kernel arguments live here so that calls allocate nothing.
type worker struct {
	kernels    *kernel.Set
	bases      []kernel.Addr // of the running program's buffers
	iteration  int           // of the running loop
	item, tile int           // of the running chain
	addrs      []kernel.Addr // of the running formula's values
	scratch    kernel.Addr   // for the use of one task

	inChain bool
	wishes  wishList

	product        kernel.Product
	lanewise       kernel.Lanewise
	transposition  kernel.Transposition
	transformation kernel.Transformation
}

// place is an element of a buffer. Inside a loop it moves on by advance at each iteration.
type place struct{ buffer, offset, advance int }

func (w *worker) addr(p place) kernel.Addr {
	return w.bases[p.buffer].Plus(p.offset + w.iteration*p.advance)
}

// matrix is a strided view of memory.
type matrix struct {
	addr     kernel.Addr
	row, col int
}

func (m matrix) transposed() matrix { return matrix{m.addr, m.col, m.row} }

// from returns the view that starts at the given row.
func (m matrix) from(row int) matrix { return matrix{m.addr.Plus(row * m.row), m.row, m.col} }

// fromCol returns the view that starts at the given column.
func (m matrix) fromCol(col int) matrix { return matrix{m.addr.Plus(col * m.col), m.row, m.col} }

// copy copies between any two views with the best kernel for their strides.
func (w *worker) copy(dst, src matrix, rows, cols int) {
	if rows <= 0 || cols <= 0 {
		return
	}
	if rows > 1 && (cols == 1 || dst.col != 1) {
		dst, src, rows, cols = dst.transposed(), src.transposed(), cols, rows
	}
	switch {
	case dst.col == 1 && src.col == 1:
		w.apply(kernel.Copy, dst, src, src, rows, cols)
	case dst.col == 1 && src.col == 0:
		w.apply(kernel.Splat, dst, src, src, rows, cols)
	case dst.col == 1 && src.row == 1 && rows > 2:
		w.transposition = kernel.Transposition{
			Dst: dst.addr, DstRow: dst.row, Src: src.addr, SrcRow: src.col, Rows: cols, Cols: rows}
		w.kernels.Transpose(&w.transposition)
	default:
		for r := range rows {
			to, from := dst.from(r).addr, src.from(r).addr
			for range cols {
				*to.Float() = *from.Float()
				to, from = to.Plus(dst.col), from.Plus(src.col)
			}
		}
	}
}

// copyEitherWay copies y to x or, if back is set, x to y.
func (w *worker) copyEitherWay(x, y matrix, rows, cols int, back bool) {
	if back {
		x, y = y, x
	}
	w.copy(x, y, rows, cols)
}

// apply runs an op of one or two operands on matrices whose rows are contiguous.
func (w *worker) apply(op kernel.Op, dst, x, y matrix, rows, cols int) {
	if dst.row == cols && x.row == cols && y.row == cols && op != kernel.Splat {
		rows, cols = 1, rows*cols
	}
	l := &w.lanewise
	l.Dst, l.Rows, l.Cols = kernel.Rows{Addr: dst.addr, Stride: dst.row}, rows, cols
	l.Src[0] = kernel.Operand{Addr: x.addr, Stride: x.row, Step: 1}
	l.Src[1] = kernel.Operand{Addr: y.addr, Stride: y.row, Step: 1}
	l.Ahead = l.Dst
	w.kernels.Apply(op, l)
}

// combine sets dst = op(dst, src) over n consecutive floats.
func (w *worker) combine(op kernel.Op, dst, src kernel.Addr, n int) {
	w.apply(op, matrix{dst, n, 1}, matrix{dst, n, 1}, matrix{src, n, 1}, 1, n)
}

// multiplyInto adds the worker's product to c.
func (w *worker) multiplyInto(c kernel.Rows, rows, cols int) {
	k := &w.product
	k.C, k.Addends, k.Add[0] = c, 1, c
	w.multiply(rows, cols)
}

// longerInside makes the longer level of a product's sum the inner one.
func longerInside(k *kernel.Product) {
	if k.Outer > k.Inner {
		k.Outer, k.Inner = k.Inner, k.Outer
		k.OuterA, k.InnerA = k.InnerA, k.OuterA
		k.OuterB, k.InnerB = k.InnerB, k.OuterB
	}
}

// zeroFloats is how many zeros precede each worker's scratch: a row of the widest panel.
const zeroFloats = 4 * lineFloats

func (w *worker) zeros() kernel.Addr { return w.scratch.Plus(-zeroFloats) }

// copyPadded copies rows first to first+rows of src, with zeros for those outside [0, length).
func (w *worker) copyPadded(dst, src matrix, first, length, rows, cols int) {
	lo := clamp(-first, 0, rows)
	hi := clamp(length-first, lo, rows)
	zero := matrix{addr: w.zeros()}
	w.copy(dst, zero, lo, cols)
	w.copy(dst.from(lo), src.from(first+lo), hi-lo, cols)
	w.copy(dst.from(hi), zero, rows-hi, cols)
}

// lineFloats is the size of a cache line, and of the widest vector.
const lineFloats = 16

func clamp(x, lo, hi int) int { return max(lo, min(x, hi)) }

// oddLines rounds up to an odd number of cache lines. Rows that far apart spread over the cache's sets.
func oddLines(floats int) int { return (ints.CeilDiv(floats, lineFloats) | 1) * lineFloats }

// blocks cuts a range into equal parts, of which the last may be short.
type blocks struct{ total, size int }

// evenBlocks returns the fewest blocks of about limit at most, sized in multiples of unit.
func evenBlocks(total, limit, unit int) blocks {
	count := max(1, ints.CeilDiv(total, max(limit, 1)))
	return blocks{total, max(unit, ints.RoundUp(ints.CeilDiv(total, count), unit))}
}

func (b blocks) count() int { return ints.CeilDiv(b.total, b.size) }

// at returns the start and size of block i.
func (b blocks) at(i int) (first, n int) { return i * b.size, min(b.size, b.total-i*b.size) }
