package cpu

import (
	"math"
	"math/bits"
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/cpu/kernel"
	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// minTaskOperations is the operations on single elements that are worth handing to another thread.
const minTaskOperations = 96 << 10

// mapping is the job of a Map step.
type mapping struct {
	formula
	shares blocks // of tiles
}

// newMapping prepares a Map whose views start with the two axes of a chain; see [outsideChain].
func (b *builder) newMapping(m *compile.Map, in, out []compile.View) *mapping {
	views := slices.Concat(in, out)
	collapseWithinTile(views)
	in, out = views[:len(in)], views[len(in):]
	a := b.newAssembler(views, len(m.Terms), func(int) bool { return false })

	stores, target, lastUse := make([]value, len(out)), map[int]value{}, lastUses(m.Terms, m.Results)
	for i, result := range m.Results {
		stores[i] = a.stream(out[i])
		stillRead := false
		for j, term := range m.Terms {
			stillRead = stillRead || term.Kind == compile.Load && lastUse[j] > result && in[term.Input].Buffer == out[i].Buffer
		}
		if stores[i].col == 1 && !stillRead {
			target[result] = stores[i]
		}
	}
	if len(m.Terms) == 1 && len(in) == 1 && len(out) == 1 {
		a.move(stores[0], a.stream(in[0]))
	} else {
		a.store(stores, m.Results, a.assemble(m.Terms, in, m.Results, target))
	}
	tiles := a.count()
	return &mapping{a.finish(), evenBlocks(tiles, max(a.tilesPerTask(), tiles/(16*b.threads)), 1)}
}

// store emits the copies of the results that are not in place yet.
func (a *assembler) store(stores []value, results []int, values []value) {
	for _, result := range results { // an input that is a result may be another result's output
		v := values[result]
		overwritten := func(s value) bool { return s != v && a.streams[s.stream].buffer == a.streams[v.stream].buffer }
		if !slices.Contains(stores, v) && slices.ContainsFunc(stores, overwritten) {
			values[result] = a.temporary(true, true)
			a.move(values[result], v)
		}
	}
	for i, result := range results {
		if values[result] != stores[i] {
			a.move(stores[i], values[result])
		}
	}
}

func (b *builder) newAssembler(views []compile.View, operations int, folded func(axis int) bool) *assembler {
	inner := make([]compile.View, len(views))
	for i, v := range views {
		inner[i] = withinTile(v)
	}
	return &assembler{builder: b, tiling: newTiling(inner, operations, b.kernels.Lanes, folded)}
}

func (f *formula) tilesPerTask() int {
	return ints.CeilDiv(minTaskOperations, (len(f.code)+1)*f.rows.size*max(f.cols.size, lineFloats))
}

func (m *mapping) tasks() int { return m.shares.count() }

func (m *mapping) run(w *worker, task int) {
	m.locate(w)
	first, n := m.shares.at(task)
	for tile := first; tile < first+n; tile++ {
		rows, cols := m.seek(w, tile)
		m.evaluate(w, rows, cols)
	}
}

// reduction is the job of a Reduce step. It folds whole tiles onto one, then halves that until one
// row or column is left, so no chain of additions is long.
type reduction struct {
	formula
	op                 kernel.Op
	identity, sum, out value
	foldRows, foldCols bool

	shares blocks // of the tiles of the output
	parts  blocks // of the tiles that fold onto each; every part has an output of its own
	stride int    // between the parts' outputs
}

// maxFoldedTiles bounds the length of a chain of additions.
const maxFoldedTiles = 256

// newReduction prepares a Reduce whose views start with the two axes of a chain; see [outsideChain].
// If split allows, a long fold is cut into parts, whose outputs lie one after the other in staging.
func (b *builder) newReduction(r *compile.Reduce, in []compile.View, out compile.View, split bool) *reduction {
	views := append(slices.Clone(in), out)
	collapseWithinTile(views)
	in, out = views[:len(in)], views[len(in)]
	inner := withinTile(out)
	folded := func(axis int) bool { return inner.Strides[axis] == 0 }
	a := b.newAssembler(views[:max(len(in), 1)], len(r.Terms), folded)
	job := &reduction{op: kernelOps[r.Fn], foldRows: folded(a.rowAxis), foldCols: folded(a.colAxis), stride: r.Out.Shape.Size()}

	length := 1
	for _, axis := range a.order {
		if folded(axis) {
			length *= a.counts[axis]
		}
	}
	job.sum, job.out = a.temporary(true, true), a.stream(out)
	if job.identity = a.literal(0); r.Fn == graph.FnMax {
		job.identity = a.literal(float32(math.Inf(-1)))
	}
	if results := []int{r.Result}; length > 1 {
		a.emit(job.op, job.sum, job.sum, a.assemble(r.Terms, in, results, nil)[r.Result])
	} else if v := a.assemble(r.Terms, in, results, map[int]value{r.Result: job.sum})[r.Result]; v != job.sum {
		a.move(job.sum, v)
	}

	outputs := a.count() / length
	if job.parts = (blocks{length, length}); split {
		job.parts = evenBlocks(length, clamp(a.count()/minParts, min(4*a.tilesPerTask(), maxFoldedTiles), maxFoldedTiles), 1)
	}
	job.shares = evenBlocks(outputs, max(ints.CeilDiv(a.tilesPerTask(), job.parts.size), outputs/(16*b.threads)), 1)
	job.formula = a.finish()
	return job
}

func (r *reduction) tasks() int { return r.shares.count() * r.parts.count() }

func (r *reduction) run(w *worker, task int) {
	r.locate(w)
	part := task % r.parts.count()
	firstOutput, outputs := r.shares.at(task / r.parts.count())
	first, n := r.parts.at(part)
	sum := w.matrix(r.sum)
	for output := firstOutput; output < firstOutput+outputs; output++ {
		rows, cols := r.seek(w, output*r.parts.total) // the first tile is the largest
		if r.parts.total > 1 {
			w.copy(sum, w.matrix(r.identity), rows, cols)
		}
		for i := range n {
			height, width := r.seek(w, output*r.parts.total+first+i)
			r.evaluate(w, height, width)
		}
		for ; r.foldRows && rows > 1; rows = foldPoint(rows) {
			w.apply(r.op, sum, sum, sum.from(foldPoint(rows)), rows-foldPoint(rows), cols)
		}
		for ; r.foldCols && cols > 1; cols = foldPoint(cols) {
			w.apply(r.op, sum, sum, sum.fromCol(foldPoint(cols)), rows, cols-foldPoint(cols))
		}
		out := w.matrix(r.out)
		out.addr = out.addr.Plus(part * r.stride)
		w.copy(out, sum, rows, cols)
	}
}

// foldPoint is the largest power of two below n. Folded there, zeros that pad a sum leave its rounding alone.
func foldPoint(n int) int { return 1 << (bits.Len(uint(n-1)) - 1) }

// outsideChain gives views the two leading axes, item and tile, that a chain moves them along.
func outsideChain(views ...compile.View) []compile.View {
	views = slices.Clone(views)
	for i, v := range views {
		views[i].Shape, views[i].Strides = slices.Concat([]int{1, 1}, v.Shape), slices.Concat([]int{0, 0}, v.Strides)
	}
	return views
}

// withinTile drops those two axes.
func withinTile(v compile.View) compile.View {
	v.Shape, v.Strides = v.Shape[2:], v.Strides[2:]
	return v
}

// collapseWithinTile merges the other axes of the views as far as it can, but leaves two.
func collapseWithinTile(views []compile.View) {
	inner := make([]*compile.View, len(views))
	for i := range views {
		inner[i] = new(withinTile(views[i]))
	}
	compile.Collapse(inner...)
	for i, v := range inner {
		if len(v.Shape) == 1 {
			v.Shape, v.Strides = []int{1, v.Shape[0]}, []int{0, v.Strides[0]}
		}
		views[i].Shape = slices.Concat(views[i].Shape[:2], v.Shape)
		views[i].Strides = slices.Concat(views[i].Strides[:2], v.Strides)
	}
}
