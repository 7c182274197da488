package cpu

import (
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/cpu/kernel"
	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

var kernelOps = [...]kernel.Op{
	graph.FnAbs: kernel.Abs, graph.FnSqrt: kernel.Sqrt, graph.FnExp: kernel.Exp, graph.FnLog: kernel.Log,
	graph.FnTanh: kernel.Tanh, graph.FnSigmoid: kernel.Sigmoid, graph.FnCos: kernel.Cos,
	graph.FnAdd: kernel.Add, graph.FnSub: kernel.Sub, graph.FnMul: kernel.Mul, graph.FnDiv: kernel.Div,
	graph.FnMax: kernel.Max, graph.FnMin: kernel.Min, graph.FnLess: kernel.Less, graph.FnMix: kernel.Mix,
	graph.FnSelect: kernel.Select, graph.FnGate: kernel.Gate,
}

// assembler turns terms into a formula's code.
type assembler struct {
	*builder
	formula
	temporaries int     // floats of scratch in use
	free        []int   // streams of temporaries that hold nothing
	distant     []value // of the views that are too large to be in cache
}

// stream adds a view to the formula. Its first two axes are the item and tile of a chain.
func (a *assembler) stream(v compile.View) value {
	inner := withinTile(v)
	a.streams = append(a.streams, stream{a.place(v), v.Strides[0], v.Strides[1], a.steps(inner)})
	tile := value{len(a.streams) - 1, inner.Strides[a.rowAxis], inner.Strides[a.colAxis]}
	if tile.col == 1 && inner.Shape.Size() > cachedFloats && v.Buffer.Size > cachedFloats {
		a.distant = append(a.distant, tile)
	}
	return tile
}

// temporary returns room for a value that differs between rows or columns, or not.
func (a *assembler) temporary(byRow, byCol bool) (v value) {
	if n := len(a.free) - 1; n >= 0 {
		v.stream, a.free = a.free[n], a.free[:n]
	} else {
		v.stream, a.streams = len(a.streams), append(a.streams, stream{place: place{scratchBuffer, a.temporaries, 0}})
		a.temporaries += ints.RoundUp(a.rows.size*max(a.cols.size, lineFloats), lineFloats)
	}
	if byCol {
		v.col = 1
	}
	if v.row = a.kernels.Lanes; !byRow {
		v.row = 0
	} else if byCol {
		v.row = a.cols.size
	}
	return v
}

func (a *assembler) literal(x float32) value {
	a.streams = append(a.streams, stream{place: a.vectorOf(x)})
	return value{stream: len(a.streams) - 1}
}

func (a *assembler) emit(op kernel.Op, dst value, src ...value) {
	in := instruction{op: op, dst: dst, src: src, flatCols: dst.row}
	for _, v := range src {
		if op == kernel.Splat || v.row != v.col*dst.row {
			in.flatCols = 0
		}
	}
	a.code = append(a.code, in)
}

func (a *assembler) move(dst, src value) {
	a.code = append(a.code, instruction{moves: true, dst: dst, src: []value{src}})
}

// load returns a view's tile in a form that kernels can read.
func (a *assembler) load(v value) value {
	if v.col == 1 {
		return v
	}
	loaded := a.temporary(v.row != 0, v.col != 0)
	if v.col == 0 {
		a.emit(kernel.Splat, loaded, v)
	} else {
		a.move(loaded, v)
	}
	return loaded
}

// assemble emits the terms and returns their values, of which only the results are still intact.
// It computes a term straight into memory if target names a place for it.
func (a *assembler) assemble(terms []compile.Term, in []compile.View, results []int, target map[int]value) []value {
	values, lastUse := make([]value, len(terms)), lastUses(terms, results)
	for i, term := range terms {
		switch term.Kind {
		case compile.Literal:
			values[i] = a.literal(term.Value)
		case compile.Load:
			values[i] = a.load(a.stream(in[term.Input]))
		default:
			var src []value
			var byRow, byCol, direct bool
			for _, arg := range term.Args {
				src = append(src, values[arg])
				byRow, byCol = byRow || values[arg].row != 0, byCol || values[arg].col != 0
			}
			for j, arg := range term.Args { // a result may overwrite an operand of its own layout
				if lastUse[arg] == i && slices.Index(term.Args, arg) == j && byRow == (src[j].row != 0) && byCol == (src[j].col != 0) {
					a.release(src[j])
				}
			}
			if values[i], direct = target[i]; !direct {
				values[i] = a.temporary(byRow, byCol)
			}
			a.emit(kernelOps[term.Fn], values[i], src...)
			for j, arg := range term.Args {
				if lastUse[arg] == i && src[j].stream != values[i].stream {
					a.release(src[j])
				}
			}
		}
	}
	return values
}

func (a *assembler) release(v value) {
	if a.streams[v.stream].buffer == scratchBuffer && !slices.Contains(a.free, v.stream) {
		a.free = append(a.free, v.stream)
	}
}

// lastUses returns for each term the last that reads it, which for a result is past the end.
func lastUses(terms []compile.Term, results []int) []int {
	last := make([]int, len(terms))
	for i, term := range terms {
		for _, arg := range term.Args {
			last[arg] = i
		}
	}
	for _, result := range results {
		last[result] = len(terms)
	}
	return last
}

// spreadFetches shares the fetching of the next tile out over the code. Otherwise memory would be
// idle during all the instructions that work on temporaries.
func (a *assembler) spreadFetches() {
	if len(a.code) <= len(a.distant) {
		return
	}
	for i, v := range a.distant {
		in := &a.code[(2*i+1)*len(a.code)/(2*len(a.distant))]
		in.ahead, in.lead = v, a.streams[v.stream].steps[len(a.order)-1]
	}
}

// finish completes the formula, and claims what it needs of each worker.
func (a *assembler) finish() formula {
	a.spreadFetches()
	a.needScratch(a.temporaries)
	a.needs.addrs = max(a.needs.addrs, 2*len(a.streams))
	return a.formula
}
