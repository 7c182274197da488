package kernel

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/compile"
)

// randomNest copies or sums 48 results from any view of one buffer to any view of another.
func randomNest(random *rand.Rand, from, to *compile.Buffer) *Nest {
	pick := func(from ...int) int { return from[random.IntN(len(from))] }
	width := pick(4, 6, 12, 24, 48)
	shape := graph.Shape{48 / width, width, pick(1, 1, 3)}
	view := func(b *compile.Buffer, fold int) compile.View {
		step := pick(1, 1, 1, 2, -1)
		strides := []int{width * step * pick(1, 1, 1, 2, -1), step, fold}
		if pick(0, 0, 0, 1) == 1 {
			strides = []int{step, step * shape[0], fold}
		}
		return compile.View{Buffer: b, Offset: 240 + pick(0, 0, 0, 1, -1, 12, 48), Shape: shape, Strides: strides}
	}
	n := &Nest{Map: *compile.Copy(compile.Origin{}, view(to, 0), view(from, pick(0, 1, 1, -1, 12))), Fold: graph.FnAdd}
	if pick(0, 1) == 1 {
		n.bound(0, width+pick(0, 0, 1), pick(0, -1), pick(0, 0, 0, 1), 1, pick(1, 1, -1))
	}
	return n
}

// rowsTouching visits every index of a cut tiling, and lists the rows that touch each element of a view.
func rowsTouching(t *tiling, form int) map[int][]int {
	whole := t.clone()
	for _, a := range whole.axes() {
		a.unroll = a.length
	}
	rows, points := map[int][]int{}, whole.points(whole.axes())
	for i, p := range points {
		padding := slices.ContainsFunc(t.nest.Bounds, func(b Bound) bool {
			at := b.Offset + p[len(t.views)]
			return b.Input == form && (at < 0 || at >= b.Length)
		})
		if at := t.views[form].Offset + p[form]; !padding {
			rows[at] = append(rows[at], i*tileCount(t.rows)/len(points))
		}
	}
	return rows
}

func TestNoRowOfAChainDependsOnAnother(t *testing.T) {
	random, accepted, periodic := rand.New(rand.NewPCG(1, 2)), 0, 0
	for trial := range 3000 {
		shared, other := &compile.Buffer{Kind: compile.State, Size: 600}, &compile.Buffer{Size: 600}
		writer, reader := randomNest(random, &compile.Buffer{Size: 600}, shared), randomNest(random, shared, other)
		steps := []compile.Step{writer, reader}
		if trial%2 == 1 {
			slices.Reverse(steps)
		}
		tasks := newTasks(steps, nil, nil)
		w, r := tasks[trial%2], tasks[1-trial%2]
		for _, by := range r.whole.cuts([]int{4, 12}) {
			if !slices.Contains(w.whole.cuts([]int{4, 12}), by) || tasks[1].crossesRows(tasks[0], by) {
				continue
			}
			read := rowsTouching(r.whole.cut(by), 0)
			for at, rows := range rowsTouching(w.whole.cut(by), 1) {
				if read[at] == nil {
					continue
				}
				if both := slices.Concat(rows, read[at]); !tasks[1].follows(tasks[0]) || slices.Min(both) != slices.Max(both) {
					t.Fatalf("trial %d, cut %v: rows %v write element %d and rows %v read it", trial, by, rows, at, read[at])
				}
				accepted, periodic = accepted+min(by.rows-1, 1), periodic+min(by.period, 1)
			}
		}
	}
	if accepted < 1000 || periodic < 100 {
		t.Errorf("only %d elements were shared within a row, %d of them under a period", accepted, periodic)
	}
}
