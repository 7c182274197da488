package cpu

import (
	"github.com/syrinx-tts/syrinx/internal/backend/cpu/kernel"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// Sizes that keep a task's working set in a core's second-level cache.
const (
	smallWeights = 96 << 10 // floats of weights that stay there while the rows stream past
	sumBlock     = 1024     // terms of a sum per pass: one panel's worth of them is 256 KiB
	shortSpan    = 192      // rows of a task that applies all the weights
	longSpan     = 1536     // rows of a task that applies one panel, and may have to pack it
	fewRows      = 12       // up to these, a product is bound by reading its weights
	maxHalo      = 256      // rows of context beyond which copying a window does not pay
)

// minTaskWork is the multiplications that a task needs to be worth handing to another thread.
const minTaskWork = 256 << 10

// filter computes the output of a correlation, with vectors along the output channels.
type filter struct {
	correlation
	panelling
	cuts   [][]cut // by phase
	window int     // floats of scratch for a copy of the input, or 0 to read it in place
}

// cut is a range of a phase's rows that have the same taps [lo, hi) inside the input.
type cut struct{ first, end, lo, hi int }

func (b *builder) newFilter(c correlation) *filter {
	rows := c.items * c.rows()
	width := clamp(lineFloats, b.kernels.PanelWidthFor(rows), b.kernels.PanelWidth()) // whole cache lines stream best
	f := &filter{correlation: c, panelling: panelling{
		sets: c.groups, slots: c.taps, packing: justInTime,
		panels: evenBlocks(c.cols, width, b.kernels.Lanes),
		depths: evenBlocks(c.depth, sumBlock/c.taps, 1),
	}}
	const shortStride = 128
	if (c.weights.col == 1 || c.cols == 1) && (rows <= fewRows || c.weights.depth <= shortStride && c.taps == 1) {
		f.packing = inPlace
	}
	f.share(b.threads)

	// A group's few channels are strewn over many cache lines; side by side they stay in cache.
	if _, extent := c.reach(); c.taps > 1 && extent <= maxHalo && (c.groups > 1 || c.depth < lineFloats) {
		f.window = ints.RoundUp(f.spans.items.size*c.windowRows(max(f.spans.rows.size, tileRows))*c.depth, lineFloats)
	}
	f.scratch = f.window
	b.needScratch(f.scratch + f.panelSize())
	for _, p := range c.phases {
		f.cuts = append(f.cuts, f.cut(p))
	}
	return f
}

// share divides the work into tasks. The order of each sum is the same however it does so.
func (f *filter) share(threads int) {
	units, rows := f.groups*f.panels.count(), f.items*f.rows()
	wanted := clamp(max(f.multiplies(), 8*f.packedSize())/minTaskWork, 1, 8*threads)
	const tallestTile = 12
	if f.packedSize() <= smallWeights {
		f.spans = f.cutRows(clamp(rows/wanted, 4*tallestTile, shortSpan), tallestTile)
		f.units = evenBlocks(units, ints.CeilDiv(units, ints.CeilDiv(wanted, f.spans.count())), 1)
		return
	}
	f.spans = f.cutRows(clamp(rows*units/wanted, shortSpan, longSpan), tallestTile)
	f.units = evenBlocks(units, units*minTaskWork/max(f.multiplies(), 8*f.packedSize()), 1)
}

func (f *filter) cut(p phase) []cut {
	if f.window > 0 {
		return []cut{{0, p.rows, 0, p.taps}}
	}
	var cuts []cut
	for t := range p.rows {
		start := t*f.step + p.shift
		lo := clamp(ints.CeilDiv(-start, f.dilation), 0, p.taps)
		hi := clamp(ints.CeilDiv(f.length-start, f.dilation), lo, p.taps)
		if n := len(cuts) - 1; n >= 0 && cuts[n].lo == lo && cuts[n].hi == hi {
			cuts[n].end++
		} else {
			cuts = append(cuts, cut{t, t + 1, lo, hi})
		}
	}
	return cuts
}

func (f *filter) run(w *worker, task int) {
	s, first, units := f.task(w, task)
	f.compute(w, s, first, units)
}

func (f *filter) tile(w *worker, _ int, s span) { f.compute(w, s, 0, f.units.total) }

func (f *filter) pack(w *worker, p panel) { f.transfer(w, p, false) }

func (f *filter) compute(w *worker, s span, firstUnit, units int) {
	for unit := firstUnit; unit < firstUnit+units; unit++ {
		for block := range f.depths.count() {
			p := f.panel(w, unit, block)
			if f.window > 0 && block == 0 && (p.col == 0 || unit == firstUnit) {
				f.copyWindow(w, w.scratch, p.group, s, 0, f.depth)
			}
			if f.packing == justInTime {
				f.pack(w, p)
			}
			f.wishPanel(w, &f.correlation, unit+(block+1)/f.depths.count(), (block+1)%f.depths.count())
			f.applyPanel(w, s, &p)
		}
	}
}

// operands locates one panel's part of a correlation: item 0 and row 0 of the input, and tap 0 of
// the weights.
type operands struct {
	in                  kernel.Addr
	item, time, channel int
	weights             kernel.Addr
	tap, depth          int
}

func (f *filter) locate(w *worker, s span, p *panel) operands {
	o := operands{
		f.in.of(w, p.group, 0).addr, f.in.item, f.in.time, f.in.channel,
		p.addr, f.floats(p.stride), f.floats(f.taps * p.stride),
	}
	if f.window > 0 {
		shift, _ := f.reach()
		o.item, o.time, o.channel = f.windowRows(s.rows)*f.depth, f.depth, 1
		o.in = w.scratch.Plus(-s.item*o.item - (s.first*f.step+shift)*o.time)
	}
	o.in = o.in.Plus(p.first * o.channel)
	if v := &f.weights; f.packing == inPlace {
		o.weights, o.tap, o.depth = v.of(w, *p), v.tap, v.depth
	}
	return o
}

func (f *filter) applyPanel(w *worker, s span, p *panel) {
	o := f.locate(w, s, p)
	w.product.Half = f.packing == halved
	for i := range f.phases {
		for _, c := range f.cuts[i] {
			c.first, c.end = max(c.first, s.first), min(c.end, s.first+s.rows)
			if c.first < c.end && (c.lo < c.hi || p.first == 0) {
				f.applyCut(w, s, p, &o, &f.phases[i], c)
			}
		}
	}
	w.product.Half = false
}

// applyCut computes a rectangle of items and rows. The kernel takes its longer side, so the few
// rows at the edges of short sequences still fill its tiles.
func (f *filter) applyCut(w *worker, s span, p *panel, o *operands, ph *phase, c cut) {
	k := &w.product
	k.B = o.weights.Plus((ph.tap + c.lo*f.tapStep) * o.tap)
	k.Outer, k.OuterA, k.OuterB = c.hi-c.lo, f.dilation*o.time, f.tapStep*o.tap
	k.Inner, k.InnerA, k.InnerB = p.depth, o.channel, o.depth
	longerInside(k)
	calls, rows, acrossItems := s.items, c.end-c.first, s.items > c.end-c.first
	if k.RowA = f.step * o.time; acrossItems {
		calls, rows, k.RowA = rows, calls, o.item
	}
	for call := range calls {
		item, t := s.item+call, c.first
		if acrossItems {
			item, t = s.item, c.first+call
		}
		k.A = o.in.Plus(item*o.item + (t*f.step+c.lo*f.dilation+ph.shift)*o.time)
		if c.lo == c.hi { // nothing but padding
			k.A, k.B, k.RowA, k.Outer, k.Inner = w.zeros(), w.zeros(), 0, 1, 1
		}
		f.aim(w, p, item, ph.first+t*f.spacing, acrossItems)
		w.multiply(rows, p.cols)
	}
}

// aim points the product at the output and at what is added to it: the addends in the first pass
// over the depth, and the output so far in later ones.
func (f *filter) aim(w *worker, p *panel, item, row int, acrossItems bool) {
	rowsOf := func(v *signal) kernel.Rows {
		addr := v.of(w, p.group, item).addr.Plus(row*v.time + p.col)
		if acrossItems {
			return kernel.Rows{Addr: addr, Stride: v.item}
		}
		return kernel.Rows{Addr: addr, Stride: f.spacing * v.time}
	}
	k := &w.product
	k.C = rowsOf(&f.out)
	if p.first > 0 {
		k.Addends, k.Add[0] = 1, k.C
		return
	}
	k.Addends = len(f.addends)
	for i := range f.addends {
		k.Add[i] = rowsOf(&f.addends[i])
	}
}
