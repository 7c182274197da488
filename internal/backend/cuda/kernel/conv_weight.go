package kernel

import (
	"math"
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// WeightGradient is a step that computes the gradient of a convolution's weight on tensor cores. Blocks share the rows
// in a fixed way, and a second kernel adds up their sums.
type WeightGradient struct {
	compile.Origin
	X, Y compile.View

	conv   *compile.Conv
	out    []compile.View // the weight's gradient, and perhaps the bias's
	tiling gradientTiling
	x, y   window
}

// gradientTiling holds the constants of correlate. A tile's rows are two of x's units, and its columns y's channels.
type gradientTiling struct {
	weights
	block
	Tiles, UnitBlocks int // of a group
	RowBlocks, Turns  int // the blocks of rows in an item, and in all
	Splits, Bias      int
}

// NewWeightGradient returns nil if the convolution does not suit tensor cores.
func NewWeightGradient(original *compile.Conv) *WeightGradient {
	c := thinFirst(original)
	w, ok := weightsOf(c)
	t := &WeightGradient{Origin: c.Origin, X: c.A, Y: c.B, conv: original, out: []compile.View{c.Out}}
	if !ok || !t.tile(w, c.ConvSpec) {
		return nil
	}
	return t
}

// Reads and Writes, as compile.Step asks.

func (t *WeightGradient) Reads() []*compile.View  { return []*compile.View{&t.X, &t.Y} }
func (t *WeightGradient) Writes() []*compile.View { return pointers(t.out) }

// Rounded returns the operands that must be in bfloat16.
func (t *WeightGradient) Rounded() []*compile.View { return t.Reads()[t.tiling.Thin:] }

// AbsorbBias makes a nest part of the step, if it is the sum of Y's rows.
func (t *WeightGradient) AbsorbBias(n *Nest) bool {
	if t.tiling.Bias != 0 || !n.Folds() || n.Fold != graph.FnAdd || !n.IsCopy() || len(n.Bounds) > 0 {
		return false
	}
	in, ok := n.In[0], n.Shape.Size() == t.Y.Shape.Size()
	if ok {
		in, ok = in.Reshaped(t.Y.Shape...)
	}
	if !ok || !in.Same(t.Y) {
		return false
	}
	out, ok := n.Out[0].Reshaped(t.Y.Shape.Size()/t.Y.Shape[2], t.Y.Shape[2])
	if !ok || !slices.Equal(out.Strides, []int{0, 1}) {
		return false
	}
	t.out, t.tiling.Bias = append(t.out, restride(out, 0, out.Shape[1:], 1)), 1
	return true
}

func (p gradientTiling) grid() int {
	return p.Groups / p.WarpsG * p.UnitBlocks * (p.Tiles / p.N / p.WarpsN)
}

// tile picks the blocks that should be fastest, and reports whether any fit.
func (t *WeightGradient) tile(w weights, c graph.ConvSpec) (ok bool) {
	least, run := math.Inf(1), 1
	ofX, ofY := operandOf(t.X, w.Groups, w.Taps, c.Stride, c.Dilation, c.Padding), operandOf(t.Y, w.Groups, 1, 1, 1, 0)
	if ofY.Chunks%4 == 0 {
		run = 2 // as many as one load gives; narrower layers need all the warps that they can get
	}
	all := blocks(w.Groups, ofY.Chunks, run, maxSums)
	for _, rows := range []int{16, 32, 48, 64, 80, 128, 256} {
		for _, b := range all {
			p := gradientTiling{weights: w, block: b, Tiles: ofY.Chunks, UnitBlocks: ints.CeilDiv(ofX.Units, 2*b.M*b.WarpsM)}
			p.RowBlocks = ints.CeilDiv(ofY.Length, rows)
			p.Turns = p.RowBlocks * t.Y.Shape[0]
			x, y := ofX.window(rows, b.WarpsG*ofX.Chunks), ofY.window(rows, b.WarpsG*b.WarpsN*b.N)
			for _, waves := range []int{0, 1, 2, 4, 8} {
				p.Splits = ints.CeilDiv(p.Turns, ints.CeilDiv(p.Turns, max(waves*processors/p.grid(), 1)))
				if cycles := p.cycles(x, y); cycles < least {
					t.tiling, t.x, t.y, least, ok = p, x, y, cycles, true
				}
			}
		}
	}
	return ok
}

func (p gradientTiling) cycles(x, y window) float64 {
	const cyclesPerTurn = 2 * barrierCycles
	if p.Splits > math.MaxInt32/2/(p.Groups*p.Merged*p.Out*p.In*p.Taps) {
		return math.Inf(1)
	}
	turn := float64(y.Span/tileRows)*p.stepCycles() + x.cycles() + y.cycles() + cyclesPerTurn
	sumBytes := p.Threads * p.M * p.N * 4 * 4
	each := float64(ints.CeilDiv(p.Turns, p.Splits))*turn + 2*float64(sumBytes)/bytesPerCycle
	return gridCycles(p.block, p.grid()*p.Splits, 2*(x.Size+y.Size)*chunkBytes, each) + float64(min(p.Splits-1, 1)*launchCycles)
}

// Launches implements Generator.
func (t *WeightGradient) Launches(halves Halves) []*Launch {
	p := t.tiling
	l := &Launch{
		Origin: t.Origin, In: []compile.View{t.X, t.Y}, Out: slices.Clone(t.out),
		Blocks: p.grid(), Splits: p.Splits, Threads: p.Threads, Shared: 2 * (t.x.Size + t.y.Size) * chunkBytes,
		Share: Share{t.conv, 1}, resident: p.resident(),
	}
	launches := []*Launch{l}
	for i := 0; i < len(t.out) && p.Splits > 1; i++ {
		size := t.out[i].Shape.Size()
		l.Out[i] = compile.Whole(&compile.Buffer{Size: p.Splits * size}, p.Splits, size)
		fold := &Nest{Map: *compile.Copy(t.Origin, restride(t.out[i], 0, l.Out[i].Shape, 0, 1), l.Out[i]), Fold: graph.FnAdd}
		launches = append(launches, fold.Launches(halves)...)
	}
	bias := []string{"(float *)0", "p3"}[p.Bias]
	l.define("correlate", constants("P", p)+constants("X", t.x)+constants("Y", t.y)+
		"  correlate<P, X, Y>(p0, p1, p2, "+bias+");\n", halves)
	return launches
}
