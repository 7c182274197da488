package kernel

import (
	"slices"

	"github.com/syrinx-tts/syrinx/internal/compile"
)

// maxRows bounds the blocks of a chain. More would not fill a GPU any better.
const maxRows = 1024

// A rowCut shares a nest's kept axes among blocks, one row each. Without a period the rows are equal runs of those axes,
// in their order. With one they are equal runs of every period of the last axis, so that a block can make all four of an
// LSTM's gates for the same units. The zero cut is none: the nest gets as many blocks as its tiles fill.
type rowCut struct{ rows, period int }

// cuts lists those that the tiling allows. A fold that blocks share allows none.
func (t *tiling) cuts(periods []int) []rowCut {
	if t.splits > 1 {
		return nil
	}
	cuts, outer := []rowCut{{rows: 1}}, 1
	add := func(outer, length, period int) {
		for n := 2; n <= length && outer*n <= maxRows; n++ {
			if length%n == 0 {
				cuts = append(cuts, rowCut{outer * n, period})
			}
		}
	}
	for _, a := range t.kept {
		add(outer, a.length, 0)
		outer *= a.length
	}
	for _, period := range periods {
		if t.width()%period == 0 {
			add(1, period, period)
		}
	}
	return cuts
}

// width is the length of the last kept axis.
func (t *tiling) width() int {
	if len(t.kept) == 0 {
		return 1
	}
	return t.kept[len(t.kept)-1].length
}

// clone returns a copy whose tile is one index.
func (t *tiling) clone() *tiling {
	c := *t
	for _, axes := range []*[]*axis{&c.rows, &c.kept, &c.folded} {
		*axes = slices.Clone(*axes)
		for i, a := range *axes {
			(*axes)[i] = &axis{length: a.length, strides: a.strides, unroll: 1}
		}
	}
	return &c
}

// cut returns a copy in which each block does one row.
func (t *tiling) cut(by rowCut) *tiling {
	c := t.clone()
	if by.period > 0 {
		last := len(c.kept) - 1
		c.kept = slices.Insert(c.kept, last, c.kept[last].peel(c.width()/by.period))
		c.rows = []*axis{c.kept[last+1].peel(by.rows)}
	}
	for i := 0; tileCount(c.rows) < by.rows; i++ {
		c.rows = append(c.rows, c.kept[i].peel(min(by.rows/tileCount(c.rows), c.kept[i].length)))
	}
	c.kept = slices.DeleteFunc(c.kept, func(a *axis) bool { return a.length == 1 })
	return c
}

// peel shortens an axis by a factor, and returns the axis that repeats it so many times.
func (a *axis) peel(factor int) *axis {
	outer := &axis{length: factor, unroll: 1}
	a.length /= factor
	for _, stride := range a.strides {
		outer.strides = append(outer.strides, stride*a.length)
	}
	return outer
}

// footprint says that, in iteration t, row r touches nothing of a buffer outside [low, high] + r*stride + t*perStep.
type footprint struct {
	low, high, stride, perStep int
	uneven                     bool // no stride says where the rows are
}

// footprint returns a view's. If periodic, it holds only modulo the distance that all the rows cover.
func (t *tiling) footprint(form int, periodic bool) footprint {
	v := t.views[form]
	f := footprint{low: v.Offset, high: v.Offset, perStep: v.PerStep}
	for i, a := range slices.Backward(t.rows) {
		if i == len(t.rows)-1 {
			f.stride = a.strides[form]
		}
		f.uneven = f.uneven || a.strides[form] != f.stride*tileCount(t.rows[i+1:])
	}
	reach := func(from, to int) { f.low, f.high = f.low+min(from, to), f.high+max(from, to) }
	axes := slices.Concat(t.kept, t.folded)
	if period := f.stride * tileCount(t.rows); periodic && period != 0 {
		f.low, f.high = f.low%period, f.high%period
		axes = slices.DeleteFunc(axes, func(a *axis) bool { return a.strides[form]%period == 0 })
	}
	for i, b := range t.nest.Bounds {
		if scale := t.boundScale(form, len(t.views)+i, axes); b.Input == form && scale != 0 {
			reach(-b.Offset*scale, (b.Length-1-b.Offset)*scale)
			axes = slices.DeleteFunc(axes, func(a *axis) bool { return a.strides[len(t.views)+i] != 0 })
		}
	}
	for _, a := range axes {
		reach(0, (a.length-1)*a.strides[form])
	}
	return f
}

// boundScale returns how far a view moves when a bound's value grows by one, if only the given axes change that value
// and they all agree on it. The bound then limits what these axes reach. Otherwise it returns 0.
func (t *tiling) boundScale(form, bound int, axes []*axis) (scale int) {
	for _, a := range t.axes() {
		if a.strides[bound] == 0 {
			continue
		}
		if scale == 0 {
			scale = a.strides[form] / a.strides[bound]
		}
		if scale == 0 || a.strides[form] != scale*a.strides[bound] || !slices.Contains(axes, a) {
			return 0
		}
	}
	return scale
}

// union covers two footprints in one buffer.
func (f footprint) union(g footprint) footprint {
	f.uneven = f.uneven || g.uneven || f.stride != g.stride || f.perStep != g.perStep
	f.low, f.high = min(f.low, g.low), max(f.high, g.high)
	return f
}

// apart reports whether no element is touched by two of so many rows.
func (f footprint) apart(rows int) bool {
	return rows == 1 || !f.uneven && f.high-f.low < abs(f.stride)
}

// A clash is a view of an earlier step and one of a later step, by their numbers, that must be used in that order.
type clash struct{ earlier, later int }

// clashes compares two steps' views, of which the first so many are read.
func clashes(earlier []compile.View, earlierReads int, later []compile.View, laterReads int) []clash {
	var found []clash
	for i, v := range earlier {
		for j, w := range later {
			readV, readW := i < earlierReads, j < laterReads
			// No element of a temporary buffer is written twice.
			if v.Buffer != w.Buffer || readV && readW || !readV && !readW && v.Buffer.Kind == compile.Temporary {
				continue
			}
			if v.PerStep != w.PerStep || extentsMeet(v, w) {
				found = append(found, clash{i, j})
			}
		}
	}
	return found
}
