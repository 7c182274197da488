package cpu

import (
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// tileRows is the height of a chain's tiles.
const tileRows = 256

// domain is the rows that the steps of a chain share: those of a [items, length, channels] tensor.
type domain struct{ items, length int }

func (d domain) rows() int     { return d.items * d.length }
func (d domain) tiles() blocks { return blocks{d.length, tileRows} }

// chain is a step made of steps that run together, one tile of rows at a time. What passes between
// them stays in cache, and what nothing else reads is never stored in full.
type chain struct {
	compile.Origin
	domain
	steps  []compile.Step
	locals []*compile.Buffer // that only these steps touch
}

// tiled is a step's share of a chain.
type tiled interface {
	// tile computes a span of one item. Each part of the chain meets its tiles in order.
	tile(w *worker, part int, s span)
}

// chainJob is the job of a chain. Its tasks are parts: runs of consecutive tiles.
type chainJob struct {
	domain
	parts     blocks
	links     []tiled
	gradients []*weightGradient
	locals    []local
	feeds     []feed
}

// local is a buffer of which each worker holds just the current tile.
type local struct{ buffer, width, offset int }

func (b *builder) chain(c *chain) {
	tiles := c.items * c.tiles().count()
	job := &chainJob{domain: c.domain, feeds: b.feeds(c), parts: evenBlocks(tiles, ints.CeilDiv(tiles, minParts), 1)}
	var totals []*compile.Reduce
	otherScratch := b.needs.scratch
	b.needs.scratch = 0 // the locals go after what the links alone need
	for _, step := range c.steps {
		b.current = step
		link, total := b.link(step, c.domain)
		if job.links = append(job.links, link); total != nil {
			totals = append(totals, total)
		}
		if g, ok := link.(*weightGradient); ok {
			job.gradients = append(job.gradients, g)
		}
	}
	if job.gradients == nil { // no result depends on the parts
		job.parts = evenBlocks(tiles, tiles/(16*b.threads), 1)
	}
	offset := b.needs.scratch
	for _, buffer := range c.locals {
		width := buffer.Size / c.rows()
		job.locals = append(job.locals, local{b.index(buffer), width, offset})
		offset += tileRows * width
	}
	b.needScratch(max(offset, otherScratch))

	b.current = c
	b.add(job)
	for _, g := range job.gradients {
		b.jobs = append(b.jobs, b.totalOf(g, job.parts.count()))
	}
	for _, total := range totals {
		b.step(total)
	}
}

// link prepares one step of a chain. A reduction over the rows needs a further step afterwards.
func (b *builder) link(step compile.Step, d domain) (link tiled, total *compile.Reduce) {
	switch s := step.(type) {
	case *compile.Conv:
		if s.Op == graph.OpConvWeight {
			return b.newWeightGradient(b.convCorrelation(s)), nil
		}
		return b.newProduct(b.convCorrelation(s), s.B.Buffer, true), nil
	case *compile.MatMul:
		if s.A.Shape[0] > 1 {
			return b.newBatchLink(s, d), nil
		}
		if sumsRows(s) {
			return b.matMulGradient(s, d.items), nil
		}
		return b.newProduct(b.matMulCorrelation(s, d.items), s.B.Buffer, true), nil
	case *compile.Map:
		return d.byHeight(func(rows int) job { return b.newMapping(s, d.cut(rows, s.In...), d.cut(rows, s.Out...)) }), nil
	}
	r := step.(*compile.Reduce)
	out, size, tiles := spread(r, r.Out), r.Out.Shape.Size(), d.tiles().count()
	if foldsRows(r, d) { // each tile has an output of its own
		partials := b.stage(d.items * tiles * size)
		out, total = spread(r, b.stagingView(partials, r.Out.Shape...)), b.total(r, partials, d.items*tiles)
	}
	return d.byHeight(func(rows int) job {
		out := d.cut(rows, out)[0]
		if total != nil {
			out.Strides[0], out.Strides[1] = tiles*size, size
		}
		return b.newReduction(r, d.cut(rows, r.In...), out, false)
	}), total
}

// cut views the first rows of a tile, after two axes that lead to the other items and tiles.
func (d domain) cut(rows int, views ...compile.View) []compile.View {
	cut := make([]compile.View, len(views))
	for i, v := range views {
		v, _ = d.split(v)
		v.Shape = append([]int{1, 1, rows}, v.Shape[2:]...)
		v.Strides = append([]int{v.Strides[0], tileRows * v.Strides[1]}, v.Strides[1:]...)
		cut[i] = v
	}
	return cut
}

// formulaLink runs a formula over a tile. The last tile of an item has a job of its own.
type formulaLink struct{ full, last job }

func (d domain) byHeight(build func(rows int) job) formulaLink {
	_, last := d.tiles().at(d.tiles().count() - 1)
	return formulaLink{build(tileRows), build(last)}
}

func (f formulaLink) tile(w *worker, _ int, s span) {
	if s.rows < tileRows {
		w.runAll(f.last)
	} else {
		w.runAll(f.full)
	}
}

// batchLink runs the matrices of a batched product that fall within a tile. Its job is that of the
// first matrix, moved on to the others as a loop's would be: chains are never inside loops.
type batchLink struct {
	job
	length, rows int // of an item and of a matrix
}

func (b *builder) newBatchLink(s *compile.MatMul, d domain) batchLink {
	first := *s
	first.Addends = slices.Clone(s.Addends)
	for _, v := range compile.Views(&first) {
		*v = v.Sliced(0, 0, 1)
		v.PerStep = v.Strides[0]
	}
	link := batchLink{length: d.length, rows: d.rows() / s.A.Shape[0]}
	if sumsRows(s) {
		link.job = b.matMulGradient(&first, 1)
	} else {
		link.job = b.pickProduct(b.matMulCorrelation(&first, 1), false)
	}
	return link
}

func (l batchLink) tile(w *worker, _ int, s span) {
	for row := s.first; row < s.first+s.rows; row += l.rows {
		w.iteration = (s.item*l.length + row) / l.rows
		w.runAll(l.job)
	}
	w.iteration = 0
}

func (c *chainJob) tasks() int { return c.parts.count() }

func (c *chainJob) run(w *worker, part int) {
	for _, g := range c.gradients {
		g.begin(w, part)
	}
	w.inChain = true
	tiles := c.tiles()
	first, n := c.parts.at(part)
	for i := first; i < first+n; i++ {
		w.item, w.tile = i/tiles.count(), i%tiles.count()
		s := span{item: w.item, items: 1}
		s.first, s.rows = tiles.at(w.tile)
		for _, l := range c.locals {
			w.bases[l.buffer] = w.scratch.Plus(l.offset - (s.item*c.length+s.first)*l.width)
		}
		c.wish(w, s)
		for i, link := range c.links {
			w.wishes.dropThrough(i)
			link.tile(w, part, s)
		}
	}
	w.inChain = false
}
