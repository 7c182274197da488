package kernel

import (
	"fmt"
	"slices"
	"strings"

	"github.com/syrinx-tts/syrinx/internal/ints"
)

// The lanes of a warp as tensor cores see them.
const (
	groups     = 8 // each has one tile of either operand
	groupLanes = 4 // which differ in their folded tile
)

// sides makes a tiling a product on tensor cores. Its kept axes are then, in this order: those that both operands
// share, those that run down the result, and those that run across it.
//
// Group g of a warp loads tile g down of one operand and tile g across of the other, just as a thread does without
// tensor cores. Lane q of that group gets the results of tiles 2q and 2q+1 across. No operand is staged or transposed,
// because it does not matter which index a row, a column or a term stands for, as long as both operands agree.
type sides struct {
	down, across int // the first kept axis of each
	acrossInput  int
}

func (t *tiling) down() []*axis   { return t.kept[t.sides.down:t.sides.across] }
func (t *tiling) across() []*axis { return t.kept[t.sides.across:] }

// warpsAlong is the number of warps that cover one side of the result.
func warpsAlong(side []*axis) int { return ints.CeilDiv(tileCount(side), groups) }

// onTensorCores returns the tilings, without lanes, that would run the nest on them.
func (t *tiling) onTensorCores() (options []*tiling) {
	if !t.nest.Rounded || !t.halves[t.views[0].Buffer] || !t.halves[t.views[1].Buffer] || len(t.kept) == 0 {
		return nil
	}
	input := 0
	if !t.moves(t.kept[len(t.kept)-1], input) {
		input = 1
	}
	var shared, down, across []*axis
	for _, a := range t.kept {
		switch {
		case !t.moves(a, input):
			down = append(down, a)
		case !t.moves(a, 1-input):
			across = append(across, a)
		default:
			shared = append(shared, a)
		}
	}
	sorted := *t
	sorted.kept, sorted.sides = slices.Concat(shared, down, across), &sides{len(shared), len(shared) + len(down), input}
	for _, size := range [][2]int{{1, 1}, {2, 1}, {2, 2}, {4, 1}, {4, 2}, {2, 4}, {4, 4}} {
		for _, terms := range []int{4, 8} {
			c := sorted.clone()
			widen(c.down(), size[0])
			widen(c.across(), size[1])
			widen(c.folded, terms)
			options = append(options, c)
		}
	}
	return options
}

// moves reports whether an input's value changes along an axis.
func (t *tiling) moves(a *axis, input int) bool {
	for i, b := range t.nest.Bounds {
		if b.Input == input && a.strides[len(t.views)+i] != 0 {
			return true
		}
	}
	return a.strides[input] != 0
}

// widen gives the tile up to so many indices along the axes, the innermost first.
func widen(axes []*axis, size int) {
	for _, a := range slices.Backward(axes) {
		for tileSize(axes) < size && a.tiles()%2 == 0 {
			a.unroll *= 2
		}
	}
}

// multiply is block for tensor cores. A tile past the edge wraps round to one inside, and is not stored.
func (w *writer) multiply(split string) {
	down, across := w.down(), w.across()
	first, wide := len(w.rows), warpsAlong(across)
	w.line("count warp = tile / %d, group = tile / %d %% %d, member = tile %% %[2]d;", warpSize, groupLanes, groups)
	w.line("count down = warp / %d %% %d * %d + group, across = warp %% %[1]d * %[3]d;", wide, warpsAlong(down), groups)
	w.decode(fmt.Sprint("warp / ", wide*warpsAlong(down)), w.kept[:w.sides.down], first)
	w.decode("down", down, first+w.sides.down)
	w.fold(split, func() {
		w.line("count term = turn * %d + member;", groupLanes)
		w.decode("(across + group)", across, first+w.sides.across)
		w.decode("term", w.folded, first+len(w.kept))
		w.multiplyTiles(w.load())
	})
	for second := range 2 {
		column := fmt.Sprintf("(across + 2 * member + %d)", second)
		w.line("if (live && lane == 0 && down < %d && %s < %d) {", tileCount(down), column, tileCount(across))
		w.decode(column, across, first+w.sides.across)
		w.store(split, second*tileSize(w.kept))
		w.line("}")
	}
}

// multiplyTiles writes an mma for every two rows, every column and every four terms of the tile, padded with zeros.
func (w *writer) multiplyTiles(values [][]string) {
	rows, columns, terms := tileSize(w.down()), tileSize(w.across()), tileSize(w.folded)
	pair := func(input, row, column, term int) string {
		if row >= rows || term >= terms {
			return "0"
		}
		at := values[(row*columns+column)*terms+term:]
		word := fmt.Sprintf("__float_as_uint(%s) >> 16", at[0][input])
		if term+1 < terms {
			word += fmt.Sprintf(" | __float_as_uint(%s)", at[1][input])
		}
		if count := tileCount(w.folded); count%(groupLanes*w.foldLanes*w.splits) != 0 {
			return fmt.Sprintf("term < %d ? %s : 0", count, word)
		}
		return word
	}
	left, right := 1-w.sides.acrossInput, w.sides.acrossInput
	for term := 0; term < terms; term += 4 {
		for row := 0; row < rows; row += 2 {
			w.line("{ unsigned a[4] = {%s, %s, %s, %s};",
				pair(left, row, 0, term), pair(left, row+1, 0, term), pair(left, row, 0, term+2), pair(left, row+1, 0, term+2))
			for column := range columns {
				var sums, back []string
				for i := range 2 * min(2, rows-row) {
					sums = append(sums, fmt.Sprintf("y[0][%d]", (i%2*rows+row+i/2)*columns+column))
					back = append(back, fmt.Sprintf("%s = c[%d];", sums[i], i))
				}
				w.line("  { float c[4] = {%s}; mma(c, a, %s, %s); %s }",
					strings.Join(sums, ", "), pair(right, 0, column, term), pair(right, 0, column, term+2), strings.Join(back, " "))
			}
			w.line("}")
		}
	}
}
