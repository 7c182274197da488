package kernel

import (
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// A rough model of a large GPU, in clock cycles. It is the same for every GPU, so that the order of a sum is too.
const (
	processors     = 132
	residentBlocks = 2    // on one processor
	launchCycles   = 3000 // from the end of a kernel to the start of the next
	loadCycles     = 500  // from a load to its use
	barrierCycles  = 50   // and of a load from shared memory
	issueWidth     = 4    // the warps that a processor advances in a cycle
	lineBytes      = 128
	bytesPerCycle  = 32 // from the shared cache to one processor
	aloneBytes     = 56 // the same while the others are idle
)

// cost is what one block takes. While it waits, others can use its processor.
type cost struct{ busy, waiting, bytes int }

func (c cost) plus(d cost) cost {
	return cost{c.busy + d.busy, c.waiting + d.waiting, c.bytes + d.bytes}
}

// load is what blocks ask of the GPU: the time that they need even if they are alone on it, and their share of all
// processors' time.
type load struct{ alone, shared int }

// estimate returns the load of so many blocks. Tests replace it, to reach the choices that it would not make.
var estimate = func(c cost, blocks int) load {
	return load{
		alone:  ints.CeilDiv(blocks, processors)*c.busy + ints.CeilDiv(blocks, processors*residentBlocks)*c.waiting,
		shared: ints.CeilDiv(blocks*(max(c.busy, c.bytes/bytesPerCycle)+c.waiting/residentBlocks), processors),
	}
}

// beside is the load of two sets of blocks in one launch.
func (l load) beside(m load) load { return load{max(l.alone, m.alone), l.shared + m.shared} }

func (l load) cycles() int { return max(l.alone, l.shared) }

// rank orders the ways to run the same work. It counts some of what they take from their neighbours.
func (l load) rank() int { return l.cycles() + l.shared/2 }

// A part is a tiling in a merged kernel. Either each block does one of its rows, or it has blocks of its own.
type part struct {
	*tiling
	blocks int
	// What a block takes apart from memory, the times that it waits for loads, and the bytes of each view that it moves.
	work  cost
	trips int
	bytes []int
}

// cost is that of one block, given which views are in shared memory, if any.
func (p part) cost(near []bool) cost {
	c, trip := p.work, barrierCycles
	for form, bytes := range p.bytes {
		if near != nil && near[form] {
			continue
		}
		if c.bytes += bytes; form < len(p.nest.In) {
			trip = loadCycles
		}
	}
	c.busy, c.waiting = max(c.busy, c.bytes/aloneBytes), c.waiting+p.trips*trip
	return c
}

func (p part) load() load { return estimate(p.cost(nil), p.blocks) }

// fit tries tiles and shapes for blocks of so many threads, and returns the fastest.
func (t *tiling) fit(threads int, byRows bool) (best part) {
	for _, tiled := range append(t.tiles(), t.onTensorCores()...) {
		for lanes := 1; lanes <= min(threads, ints.PowerOfTwo(tiled.turns())); lanes *= 2 {
			for _, inner := range []bool{false, true} {
				shaped := *tiled
				shaped.keptLanes, shaped.foldLanes, shaped.foldInner = threads/lanes, lanes, inner
				if inner && lanes == 1 || shaped.sumBytes() > DefaultShared || shaped.sides != nil && (inner || shaped.keptLanes < warpSize) {
					continue
				}
				if p := shaped.asPart(byRows); best.tiling == nil || p.load().rank() < best.load().rank() {
					best = p
				}
			}
		}
	}
	return best
}

// tiles returns copies with every size of tile.
func (t *tiling) tiles() (options []*tiling) {
	for _, width := range []int{vectorBytes / 4, vectorBytes / 2} {
		for room := 1; ; room *= 2 {
			c := t.clone()
			if c.unroll(room, width); tileSize(c.axes()) < room {
				break
			}
			if width == vectorBytes/4 || slices.ContainsFunc(c.axes(), func(a *axis) bool { return a.unroll == width }) {
				options = append(options, c)
			}
		}
	}
	return options
}

func (t *tiling) asPart(byRows bool) part {
	p, passes, threads := part{tiling: t, blocks: t.passes() * t.splits}, 1, t.keptLanes
	if byRows {
		p.blocks, passes, threads = tileCount(t.rows), t.passes(), t.keptThreads()
	}
	turns := ints.CeilDiv(t.turns(), t.foldLanes*t.splits)
	pass := t.passCost(turns).plus(t.joinCost())
	p.work, p.trips = cost{busy: passes * pass.busy, waiting: passes * pass.waiting}, passes*ints.CeilDiv(turns, t.overlap())
	for form := range t.views {
		p.bytes = append(p.bytes, t.elementsOfBlock(form, threads)*t.halves.ElementSize(t.views[form].Buffer))
	}
	return p
}

// passCost counts the instructions of one pass, and the cache lines that they touch, one of which takes a cycle.
func (t *tiling) passCost(turns int) cost {
	live := min(t.keptThreads(), t.keptLanes)
	warps := ints.CeilDiv(live*t.foldLanes, warpSize)
	if !t.foldInner {
		warps = min(t.threads()/warpSize, ints.CeilDiv(live, warpSize)*t.foldLanes)
	}
	instructions, lines := turns*tileSize(t.axes())*formulaInstructions(t.nest.Terms), 0
	if t.sides != nil {
		instructions = turns * 8 * ints.CeilDiv(tileSize(t.down()), 2) * tileSize(t.across()) * ints.CeilDiv(tileSize(t.folded), 4)
	}
	for form, v := range t.views {
		elements, vectors := t.accesses(form)
		times := t.sums() / tileSize(t.kept)
		if form < len(t.nest.In) {
			times = turns
		}
		if instructions += times * 2 * vectors; t.halves[v.Buffer] && t.sides == nil {
			instructions += times * elements
		}
		lines += times * vectors * t.linesOfWarp(form)
	}
	return cost{busy: warps * max(instructions/issueWidth, lines), waiting: 2 * instructions}
}

func (t *tiling) joinCost() (c cost) {
	sums, warps := t.sums(), t.threads()/warpSize
	spacing, span := t.laneSpacing(), t.laneSpacing()*t.foldLanes
	for ; spacing < min(span, warpSize); spacing *= 2 {
		c = c.plus(cost{busy: warps * sums, waiting: barrierCycles / 2})
	}
	if t.sumBytes() > 0 {
		c = c.plus(cost{busy: 2 * warps * sums, waiting: 2*barrierCycles + 4*sums*span/spacing})
	}
	return c
}

func formulaInstructions(terms []compile.Term) (n int) {
	for _, term := range terms {
		switch {
		case term.Kind != compile.Apply:
		case slices.Contains([]graph.Fn{graph.FnExp, graph.FnLog, graph.FnSqrt, graph.FnDiv, graph.FnMix}, term.Fn):
			n += 10
		case slices.Contains([]graph.Fn{graph.FnTanh, graph.FnSigmoid, graph.FnCos}, term.Fn):
			n += 20
		default:
			n++
		}
	}
	return n
}

// accesses returns how many of a view's elements a tile holds, and about how many vectors they make.
func (t *tiling) accesses(form int) (elements, vectors int) {
	elements, width := 1, 1
	for _, a := range t.axes() {
		if a.strides[form] != 0 {
			elements *= a.unroll
		}
		if a.strides[form] == 1 {
			width = min(a.unroll, t.alignment(form))
		}
	}
	return elements, elements / width
}

// linesOfWarp counts the cache lines that the first warp's threads touch in one access to a view.
func (t *tiling) linesOfWarp(form int) int {
	position := func(number int, axes []*axis) (at int) {
		for _, a := range slices.Backward(axes) {
			number, at = number/a.tiles(), at+number%a.tiles()*a.unroll*abs(a.strides[form])
		}
		return at
	}
	lines, size := make([]int, 0, warpSize), t.halves.ElementSize(t.views[form].Buffer)
	for thread := range warpSize {
		var at int
		switch group, member := thread/groupLanes, thread%groupLanes; {
		case t.sides != nil && form < len(t.nest.In):
			at = position(group, t.down()) + position(group, t.across()) + position(member, t.folded)
		case t.sides != nil:
			at = position(group, t.down()) + position(2*member, t.across())
		case t.foldInner:
			at = position(thread/t.foldLanes, t.kept) + position(thread%t.foldLanes, t.folded)
		default:
			at = position(thread%t.keptLanes, t.kept) + position(thread/t.keptLanes, t.folded)
		}
		if line := at * size / lineBytes; !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return len(lines)
}

// elementsOfBlock is how many of a view's elements so many neighbouring kept threads touch.
func (t *tiling) elementsOfBlock(form, threads int) int {
	elements, extent := 1, 1
	cover := func(axes []*axis, tiles int) {
		for _, a := range slices.Backward(axes) {
			if length := min(tiles, a.tiles()) * a.unroll; a.strides[form] != 0 {
				elements, extent = elements*length, extent+(length-1)*abs(a.strides[form])
			}
			tiles = ints.CeilDiv(tiles, a.tiles())
		}
	}
	if t.sides == nil {
		cover(t.kept, threads)
	} else {
		warps := threads / warpSize
		cover(t.across(), warps*groups)
		warps = ints.CeilDiv(warps, warpsAlong(t.across()))
		cover(t.down(), warps*groups)
		cover(t.kept[:t.sides.down], ints.CeilDiv(warps, warpsAlong(t.down())))
	}
	if cover(t.folded, tileCount(t.folded)); form < len(t.nest.In) {
		elements /= t.splits
	}
	return min(elements, extent)
}
