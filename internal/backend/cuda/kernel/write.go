package kernel

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// writer writes the code that one block of a tiling runs. In it, i0, i1, ... number the thread's tile along each axis;
// at0, at1, ... are the forms' values there; and y[result][point] holds what the thread will store.
type writer struct {
	*tiling
	*source
	pointers []string // to each view's first element
}

// source is a kernel's body.
type source struct{ strings.Builder }

func (s *source) line(format string, args ...any) { fmt.Fprintf(s, "  "+format+"\n", args...) }

func (t *tiling) launch() *Launch {
	w, kind := &writer{tiling: t, source: &source{}}, "map"
	if len(t.folded) > 0 {
		kind = "fold"
	}
	for form := range t.views {
		w.pointers = append(w.pointers, fmt.Sprint("p", form))
	}
	w.block("blockIdx.x", "blockIdx.y")
	inputs := len(t.nest.In)
	l := &Launch{
		Origin: t.nest.Origin, In: t.views[:inputs], Out: t.views[inputs:],
		Blocks: t.passes(), Splits: t.splits, Threads: t.threads(), Shared: t.sumBytes(), Share: t.nest.work(), tiling: t,
	}
	return l.define(kind, w.String(), t.halves)
}

// block writes the work of one pass over the kept tiles, and one split of the folded ones. Every thread reaches its end.
func (w *writer) block(pass, split string) {
	if w.begin(pass); w.sides != nil {
		w.multiply(split)
		return
	}
	w.decode("tile", w.kept, len(w.rows))
	if len(w.folded) == 0 {
		w.line("if (live) {")
		points := w.load()
		w.line(`asm volatile("" ::: "memory");`) // or each load is put off until the branches of earlier divisions are past
		for point, args := range points {
			for result := range w.nest.Results {
				args = append(args, fmt.Sprintf("y[%d][%d]", result, point))
			}
			w.line("formula(%s);", strings.Join(args, ", "))
		}
	} else {
		w.fold(split, w.foldTile)
		w.line("if (live && lane == 0) {")
	}
	w.store(split, 0)
	w.line("}")
}

func (w *writer) begin(pass string) {
	if w.nest.small() && tileCount(w.folded) <= math.MaxInt32 {
		w.line("typedef int offset; typedef unsigned count;")
	} else {
		w.line("typedef long long offset; typedef unsigned long long count;")
	}
	w.WriteString(formula(&w.nest.Map))
	own := fmt.Sprintf("threadIdx.x %% %d", w.keptLanes)
	if w.foldInner {
		own = fmt.Sprintf("threadIdx.x / %d", w.foldLanes)
	}
	w.line("count tile = (count)(%s) * %d + %s;", pass, w.keptLanes, own)
	if w.keptThreads()%w.keptLanes == 0 {
		w.line("bool live = true;")
	} else {
		w.line("bool live = tile < %d;", w.keptThreads())
	}
	w.decode("row", w.rows, 0)
	w.line("float y[%d][%d];", len(w.nest.Results), w.sums())
}

// formula defines a lambda of that name, whose arguments are m's inputs and then references to its results.
func formula(m *compile.Map) string {
	var params []string
	for i := range m.In {
		params = append(params, fmt.Sprintf("float x%d", i))
	}
	for i := range m.Results {
		params = append(params, fmt.Sprintf("float &y%d", i))
	}
	var text strings.Builder
	fmt.Fprintf(&text, "  auto formula = [](%s) {\n", strings.Join(params, ", "))
	for i, term := range m.Terms {
		fmt.Fprintf(&text, "    float t%d = %s;\n", i, expression(term))
	}
	for i, term := range m.Results {
		fmt.Fprintf(&text, "    y%d = t%d;\n", i, term)
	}
	return text.String() + "  };\n"
}

func expression(term compile.Term) string {
	switch term.Kind {
	case compile.Load:
		return fmt.Sprintf("x%d", term.Input)
	case compile.Literal:
		return literal(term.Value)
	}
	args := make([]string, len(term.Args))
	for i, arg := range term.Args {
		args[i] = fmt.Sprintf("t%d", arg)
	}
	return fmt.Sprintf("fn_%v(%s)", term.Fn, strings.Join(args, ", "))
}

func literal(value float32) string {
	return fmt.Sprintf("__uint_as_float(%#xu /* %g */)", math.Float32bits(value), value)
}

// decode splits a tile's number into its position along each axis. The axes are numbered from first.
func (w *writer) decode(number string, axes []*axis, first int) {
	for i, a := range axes {
		if a.tiles() > 1 {
			w.line("offset i%d = %s / %d %% %d;", first+i, number, tileCount(axes[i+1:]), a.tiles())
		}
	}
}

// locate computes a form's value at the tile's first index.
func (w *writer) locate(form int) {
	sum := "0"
	for i, a := range w.axes() {
		if a.strides[form] != 0 && a.tiles() > 1 {
			sum += fmt.Sprintf(" + i%d * %d", i, a.strides[form]*a.unroll)
		}
	}
	w.line("offset at%d = %s;", form, sum)
}

// load loads a tile's inputs, and returns the formula's arguments at each of its points.
func (w *writer) load() [][]string {
	for i := range w.nest.Bounds {
		w.locate(len(w.views) + i)
	}
	points := w.points(w.axes())
	args := make([][]string, len(points))
	for form := range w.nest.In {
		w.locate(form)
		names := map[element]string{}
		for i, run := range w.vectors(form, points) {
			from := strings.TrimSuffix(fmt.Sprintf("%s + at%d + %d, %s", w.pointers[form], form, run[0].offset, run[0].inside), ", ")
			w.line("auto v%d_%d = load<%d>(%s);", form, i, len(run), from)
			for lane, e := range run {
				names[e] = fmt.Sprintf("v%d_%d.at[%d]", form, i, lane)
			}
		}
		for i, p := range points {
			args[i] = append(args[i], names[w.element(form, p)])
		}
	}
	return args
}

// eachSum writes a statement that runs for each of the thread's sums, y[0][j].
func (w *writer) eachSum(format string, args ...any) {
	w.line("#pragma unroll")
	w.line("for (int j = 0; j < %d; j++) %s", w.sums(), fmt.Sprintf(format, args...))
}

// fold writes the loop over a lane's turns, with the body that takes one, and leaves the results in lane 0.
func (w *writer) fold(split string, body func()) {
	start := float32(0)
	if w.nest.Fold == graph.FnMax {
		start = float32(math.Inf(-1))
	}
	w.eachSum("y[0][j] = %s;", literal(start))
	w.line("unsigned lane = threadIdx.x / %d %% %d;", w.laneSpacing(), w.foldLanes)
	// Only in a loop that all lanes leave together does the compiler overlap one turn's loads with the next one's.
	lanes := w.foldLanes * w.splits
	rounds, rest := w.turns()/lanes, w.turns()%lanes
	if w.sides != nil {
		rounds, rest = ints.CeilDiv(w.turns(), lanes), 0 // it multiplies zeros past the end
	}
	w.line("count turn = (%s) * %d + lane;", split, w.foldLanes)
	if rounds > 0 {
		w.line("#pragma unroll %d", w.overlap())
		w.line("for (int round = 0; live && round < %d; round++, turn += %d) {", rounds, lanes)
		body()
		w.line("}")
	}
	if rest > 0 {
		w.line("if (live && turn < %d) {", w.turns())
		body()
		w.line("}")
	}
	w.joinLanes()
}

// overlap is the number of a lane's turns whose operands fit in its registers together.
func (t *tiling) overlap() int {
	bytes := 0
	for form, v := range t.nest.In {
		elements, vectors := t.accesses(form)
		bytes += max(elements*t.halves.ElementSize(v.Buffer), 4*vectors)
	}
	return min(max(overlapBytes/max(bytes, 1), 1), maxOverlap)
}

func (w *writer) foldTile() {
	w.decode("turn", w.folded, len(w.rows)+len(w.kept))
	w.line("float value;")
	for point, args := range w.load() {
		w.line("formula(%s); y[0][%d] = fn_%v(y[0][%[2]d], value);",
			strings.Join(append(args, "value"), ", "), point/tileSize(w.folded), w.nest.Fold)
	}
}

// laneSpacing is the distance between the threads that share a fold.
func (t *tiling) laneSpacing() int {
	if t.foldInner {
		return 1
	}
	return t.keptLanes
}

// sumBytes is what joinLanes needs, at the start of shared memory.
func (t *tiling) sumBytes() int {
	if t.foldLanes == 1 || t.laneSpacing()*t.foldLanes <= warpSize {
		return 0
	}
	return 4 * t.sums() * t.threads()
}

// joinLanes folds the lanes' sums into lane 0: by shuffles within a warp, then through shared memory. Every thread of
// the block takes part.
func (w *writer) joinLanes() {
	spacing, span := w.laneSpacing(), w.laneSpacing()*w.foldLanes
	for ; spacing < min(span, warpSize); spacing *= 2 {
		w.eachSum("y[0][j] = fn_%v(y[0][j], __shfl_xor_sync(~0u, y[0][j], %d));", w.nest.Fold, spacing)
	}
	if w.sumBytes() == 0 {
		return
	}
	w.line("auto sums = (float (*)[%d])sharedMemory();", w.threads())
	w.eachSum("sums[j][threadIdx.x] = y[0][j];")
	w.line("__syncthreads();")
	w.line("for (int other = %d; lane == 0 && other < %d; other += %[1]d) {", spacing, span)
	w.eachSum("y[0][j] = fn_%v(y[0][j], sums[j][threadIdx.x + other]);", w.nest.Fold)
	w.line("}")
}

// store stores a tile, whose values start at y[result][first].
func (w *writer) store(split string, first int) {
	points := w.points(w.kept)
	for result := range w.nest.Results {
		form := len(w.nest.In) + result
		w.locate(form)
		if w.splits > 1 {
			w.line("at%d += (%s) * %d;", form, split, w.views[form].Strides[0])
		}
		for _, run := range w.vectors(form, points) {
			values := make([]string, len(run))
			for i, e := range run {
				values[i] = fmt.Sprintf("y[%d][%d]", result, first+slices.IndexFunc(points, func(p point) bool { return p[form] == e.offset }))
			}
			w.line("store(%s + at%d + %d, Floats<%d>{{%s}});", w.pointers[form], form, run[0].offset, len(run), strings.Join(values, ", "))
		}
	}
}
