package kernel

import (
	"cmp"
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

const (
	warpSize    = 32
	blockSize   = 256
	vectorBytes = 16
	// busyThreads is about what it takes to fill a large GPU. It is a constant so that the order of a sum, and
	// therefore its rounding, is the same on every GPU.
	busyThreads = 1 << 17
	maxSplits   = 512
	// Limits on a tile, which bound registers, shared memory and code size.
	maxKept     = 16  // indices along the kept axes
	maxElements = 192 // all indices, times the number of views
	// Limits on the turns of a fold that a thread takes at once.
	maxOverlap   = 8
	overlapBytes = 192
)

// MapThreads is how many threads a pointwise formula gets before any of them takes a second element. A small one, such
// as a recurrent cell, is bound by latency and not by memory. Tests lower it to reach the vector code at small sizes.
var MapThreads = busyThreads / 4

// axis is one loop of a nest. A form is an affine function of the index: an input's or output's position in its
// buffer, or a bound. They are numbered in that order.
type axis struct {
	length  int
	strides []int // by form
	unroll  int   // the neighbouring positions in a tile
}

func (a *axis) tiles() int { return a.length / a.unroll }

// tiling shares a nest among threads. A thread holds one tile of the kept axes in registers, and walks over its share
// of the folded axes' tiles.
type tiling struct {
	nest         *Nest
	halves       Halves
	views        []compile.View // the inputs, then the outputs
	kept, folded []*axis        // outermost first
	rows         []*axis        // kept axes that number the blocks, if each block does a whole row of a chain

	keptLanes, foldLanes int  // their product is the block's size
	foldInner            bool // neighbouring threads differ in their folded tile
	splits               int  // blocks that share each fold
	sides                *sides
}

func newTiling(n *Nest, halves Halves) *tiling {
	t := &tiling{nest: n, halves: halves, views: slices.Concat(n.In, n.Out), splits: 1}
	for i, length := range n.Shape {
		a := &axis{length: length, unroll: 1}
		for _, v := range t.views {
			a.strides = append(a.strides, v.Strides[i])
		}
		for _, b := range n.Bounds {
			a.strides = append(a.strides, b.Strides[i])
		}
		switch {
		case length == 1:
		case n.Out[0].Strides[i] == 0:
			t.folded = append(t.folded, a)
		default:
			t.kept = append(t.kept, a)
		}
	}
	forms := t.formsBySize()
	t.kept, t.folded = merge(t.kept, len(n.In)), merge(t.folded, forms[0])
	if len(t.folded) == 0 {
		t.unroll(n.Shape.Size()/MapThreads, vectorBytes/halves.ElementSize(t.views[forms[0]].Buffer))
	} else {
		t.unroll(n.Shape.Size()/warpSize, vectorBytes/4)
	}
	t.assignLanes(forms[0])
	return t
}

// formsBySize lists the views, starting with the one that has the most distinct elements.
func (t *tiling) formsBySize() []int {
	sizes, forms := make([]int, len(t.views)), make([]int, len(t.views))
	for form, v := range t.views {
		forms[form], sizes[form] = form, 1
		for i, length := range v.Shape {
			if v.Strides[i] != 0 {
				sizes[form] *= length
			}
		}
	}
	slices.SortStableFunc(forms, func(a, b int) int { return cmp.Compare(sizes[b], sizes[a]) })
	return forms
}

// merge orders axes as they lie in one form's memory, and joins neighbours that are evenly spaced in all forms.
func merge(axes []*axis, form int) []*axis {
	slices.SortStableFunc(axes, func(a, b *axis) int { return cmp.Compare(abs(b.strides[form]), abs(a.strides[form])) })
	var merged []*axis
	for _, a := range axes {
		last := len(merged) - 1
		if last >= 0 && slices.EqualFunc(merged[last].strides, a.strides, func(outer, inner int) bool { return outer == inner*a.length }) {
			a.length *= merged[last].length
			merged = merged[:last]
		}
		merged = append(merged, a)
	}
	return merged
}

// unroll picks the tile: first along each view's contiguous axis, for vector loads and stores; then, in a fold, along
// axes on which an input repeats, so that a loaded value serves several sums. The tile has at most room indices, and
// width along any axis.
func (t *tiling) unroll(room, width int) {
	room = min(room, maxElements/len(t.views))
	if len(t.folded) == 0 {
		room = t.unrollTaps(room)
	}
	grow := func(a *axis) {
		for room >= 2 && a.unroll < width && a.tiles()%2 == 0 && (tileSize(t.kept) < maxKept || slices.Contains(t.folded, a)) {
			a.unroll, room = a.unroll*2, room/2
		}
	}
	for _, form := range t.formsBySize() {
		for _, a := range slices.Concat(t.kept, t.folded) {
			if a.strides[form] == 1 {
				grow(a)
			}
		}
	}
	for _, a := range slices.Backward(t.kept) {
		if len(t.folded) > 0 && slices.Contains(a.strides[:len(t.nest.In)], 0) && tileSize(t.kept) <= width {
			grow(a)
		}
	}
}

// unrollTaps handles a formula that transposes a short axis of odd length, as a convolution's taps are, and returns the
// room that is left. If that axis is innermost in the result, any tile would scatter the stores. If it is in an input,
// the tile takes it whole, or the threads that share a cache line would be in different blocks.
func (t *tiling) unrollTaps(room int) int {
	for i, a := range slices.Backward(t.kept) {
		switch {
		case a.length%2 == 0 || a.length > 2*warpSize || !slices.Contains(a.strides[:len(t.views)], 1):
		case i == len(t.kept)-1:
			return 1
		case a.length <= room:
			a.unroll = a.length
			return room / a.length
		}
	}
	return room
}

// assignLanes shapes the block so that a warp reads neighbouring elements of the largest view, and gives a fold more
// threads while the GPU would be idle otherwise.
func (t *tiling) assignLanes(form int) {
	kept, folded := tileCount(t.kept), tileCount(t.folded)
	t.foldLanes = 1
	limit := blockSize / min(ints.PowerOfTwo(kept), 8) // 8 vectors fill a cache line
	if n := len(t.folded); n > 0 && abs(t.folded[n-1].strides[form]) == 1 {
		t.foldInner, t.foldLanes, limit = true, min(ints.PowerOfTwo(t.folded[n-1].tiles()+1)/2, warpSize), blockSize
	}
	for kept*t.foldLanes < busyThreads && t.foldLanes < limit && 4*t.foldLanes <= folded {
		t.foldLanes *= 2
	}
	t.keptLanes = max(min(blockSize/t.foldLanes, ints.PowerOfTwo(kept)), warpSize/t.foldLanes)
}

// split shares each fold among blocks if there are too few threads, each with much to do.
func (t *tiling) split() {
	if turns := tileCount(t.folded) / t.foldLanes; turns >= 32 {
		t.splits = max(1, min(busyThreads/(tileCount(t.kept)*t.foldLanes), turns/8, maxSplits))
	}
}

// divertToPartials sends each split's result to a row of a new buffer, and returns the nest that folds the rows.
func (t *tiling) divertToPartials() *Nest {
	form := len(t.nest.In)
	shape, strides := graph.Shape{t.splits}, []int{0}
	for _, a := range t.kept {
		shape, strides = append(shape, a.length), append(strides, a.strides[form])
	}
	partials := compile.Whole(&compile.Buffer{Size: shape.Size()}, shape...)
	for i, a := range t.kept {
		a.strides[form] = partials.Strides[i+1]
	}
	out := restride(t.views[form], 0, shape, strides...)
	t.views[form] = partials
	return &Nest{Map: *compile.Copy(t.nest.Origin, out, partials), Fold: t.nest.Fold}
}

func (t *tiling) axes() []*axis { return slices.Concat(t.rows, t.kept, t.folded) }

// passes is the number of blocks that the kept tiles fill, or the times that a row's block must run to cover them.
func (t *tiling) passes() int { return ints.CeilDiv(t.keptThreads(), t.keptLanes) }

// keptThreads is how many threads would cover the kept axes at once.
func (t *tiling) keptThreads() int {
	if t.sides == nil {
		return tileCount(t.kept)
	}
	return tileCount(t.kept[:t.sides.down]) * warpsAlong(t.down()) * warpsAlong(t.across()) * warpSize
}

// turns is how many steps one lane would take to cover the folded axes.
func (t *tiling) turns() int {
	if t.sides == nil {
		return tileCount(t.folded)
	}
	return ints.CeilDiv(tileCount(t.folded), groupLanes)
}

// sums is how many values of each result a thread holds.
func (t *tiling) sums() int {
	if t.sides == nil {
		return tileSize(t.kept)
	}
	return 2 * tileSize(t.kept)
}

func (t *tiling) threads() int { return t.keptLanes * t.foldLanes }

func tileCount(axes []*axis) int {
	n := 1
	for _, a := range axes {
		n *= a.tiles()
	}
	return n
}

func tileSize(axes []*axis) int {
	n := 1
	for _, a := range axes {
		n *= a.unroll
	}
	return n
}

func abs(n int) int { return max(n, -n) }
