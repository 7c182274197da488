package cpu

import (
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/compile"
)

// feed is a tensor in the arena whose rows a link of a chain is the first to touch.
type feed struct {
	place
	item, row int // strides
	link      int // past the last link if it is the next tile's
}

// feeds lists a chain's in the order in which a tile can fetch them: from after the first product,
// which does the fetching, round to that product in the next tile.
func (b *builder) feeds(c *chain) []feed {
	var now, later []feed
	seen, fetching := slices.Clone(c.locals), false
	for link, step := range c.steps {
		for _, v := range compile.Views(step) {
			f, ok := b.feedOf(c.domain, step, v)
			if !ok || slices.Contains(seen, v.Buffer) {
				continue
			}
			if seen, f.link = append(seen, v.Buffer), link; fetching {
				now = append(now, f)
			} else {
				f.link += len(c.steps)
				later = append(later, f)
			}
		}
		switch step.(type) {
		case *compile.Conv, *compile.MatMul:
			fetching = true
		}
	}
	return append(now, later...)
}

func (b *builder) feedOf(d domain, step compile.Step, v *compile.View) (feed, bool) {
	if s, ok := step.(*compile.Conv); ok && v == &s.A {
		// Only the rows under the last tap are new.
		f, lead := feed{place: b.place(*v), item: v.Strides[0], row: s.Stride * v.Strides[1]}, s.Padding
		if _, w, _ := s.Operands(); s.Op != graph.OpConvInput {
			lead = (w.Shape[2]-1)*s.Dilation - s.Padding
		}
		f.offset += lead * v.Strides[1]
		return f, true
	}
	rows := *v
	if s, ok := step.(*compile.MatMul); ok && v == &s.A && sumsRows(s) {
		rows = v.Transposed(0, 2, 1)
	}
	rows, ok := d.split(rows)
	return feed{buffer: b.index(v.Buffer), item: v.Buffer.Size / d.items, row: v.Buffer.Size / d.rows()}, ok && d.ownRows(rows)
}

// wish replaces the worker's wish list with the feeds of a tile.
func (c *chainJob) wish(w *worker, s span) {
	w.wishes.reset()
	for _, f := range c.feeds {
		row := s.first + f.link/len(c.links)*tileRows
		w.wishes.add(stretch{addr: w.addr(f.place).Plus(s.item*f.item + row*f.row), rows: 1, floats: tileRows * f.row, link: f.link})
	}
}
