package kernel

import (
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/compile"
)

// A rough model of a large GPU, in clock cycles. It is the same for every GPU, so that the order of a sum is too.
const (
	processors     = 132
	residentBlocks = 2    // on one processor
	launchCycles   = 3000 // from the end of a kernel to the start of the next
	loadCycles     = 500  // from a load to its use
	barrierCycles  = 50
	loadsInFlight  = 4 // the turns of a fold whose loads overlap
	issueWidth     = 4 // the warps that a processor advances in a cycle
	lineBytes      = 128
	bytesPerCycle  = 32 // from the shared cache to one processor
)

// cost is the time that one block takes. While it waits, others can use its processor.
type cost struct{ busy, waiting int }

func (c cost) plus(d cost) cost { return cost{c.busy + d.busy, c.waiting + d.waiting} }

// load is what blocks ask of the GPU: the time that they need even if they are alone on it, and their share of all
// processors' time.
type load struct{ alone, shared int }

func (c cost) times(blocks int) load {
	return load{
		alone:  ceilDiv(blocks, processors)*c.busy + ceilDiv(blocks, processors*residentBlocks)*c.waiting,
		shared: ceilDiv(blocks*(c.busy+c.waiting/residentBlocks), processors),
	}
}

// beside is the load of two sets of blocks in one launch.
func (l load) beside(m load) load { return load{max(l.alone, m.alone), l.shared + m.shared} }

func (l load) cycles() int { return max(l.alone, l.shared) }

// rank orders the ways to run the same work. It counts what they take from their neighbours too.
func (l load) rank() int { return l.alone + l.shared }

// A part is a tiling in a merged kernel. Either each block does one of its rows, or it has blocks of its own.
type part struct {
	*tiling
	cost
	blocks int
}

// fit tries tiles and shapes for blocks of so many threads, and returns the fastest.
func (t *tiling) fit(threads int, byRows bool) (best part) {
	for room := 1; room <= maxElements; room *= 2 {
		tiled := t.clone()
		if tiled.unroll(room); tileSize(tiled.axes()) < room {
			break
		}
		for lanes := 1; lanes <= min(threads, powerOfTwo(tileCount(tiled.folded))); lanes *= 2 {
			for _, inner := range []bool{false, true} {
				shaped := *tiled
				shaped.keptLanes, shaped.foldLanes, shaped.foldInner = threads/lanes, lanes, inner
				if p := shaped.asPart(byRows); best.tiling == nil || p.times(p.blocks).rank() < best.times(best.blocks).rank() {
					best = p
				}
			}
		}
	}
	return best
}

func (t *tiling) asPart(byRows bool) part {
	p, passes, tiles := part{tiling: t, blocks: t.passes() * t.splits}, 1, t.keptLanes
	if byRows {
		p.blocks, passes, tiles = tileCount(t.rows), t.passes(), tileCount(t.kept)
	}
	pass := t.passCost()
	p.cost = cost{max(passes*pass.busy, t.bytes(tiles)/bytesPerCycle), passes * pass.waiting}
	return p
}

// passCost counts the instructions of one pass, and the cache lines that they touch, one of which takes a cycle.
func (t *tiling) passCost() cost {
	live := min(tileCount(t.kept), t.keptLanes)
	warps := ceilDiv(live*t.foldLanes, warpSize)
	if !t.foldInner {
		warps = min(t.threads()/warpSize, ceilDiv(live, warpSize)*t.foldLanes)
	}
	turns := ceilDiv(tileCount(t.folded), t.foldLanes*t.splits)
	instructions, lines := turns*tileSize(t.axes())*formulaInstructions(t.nest.Terms), 0
	for form, v := range t.views {
		elements, vectors := t.accesses(form)
		if form < len(t.nest.In) {
			elements, vectors = elements*turns, vectors*turns
		}
		if instructions += 2 * vectors; t.halves[v.Buffer] {
			instructions += elements
		}
		lines += vectors * t.linesOfWarp(form)
	}
	c := cost{warps * max(instructions/issueWidth, lines), ceilDiv(turns, loadsInFlight)*loadCycles + 2*instructions}
	return c.plus(t.joinCost())
}

func (t *tiling) joinCost() (c cost) {
	sums, warps := tileSize(t.kept), t.threads()/warpSize
	spacing, span := t.laneSpacing(), t.laneSpacing()*t.foldLanes
	for ; spacing < min(span, warpSize); spacing *= 2 {
		c = c.plus(cost{warps * sums, barrierCycles / 2})
	}
	if t.sumBytes() > 0 {
		c = c.plus(cost{2 * warps * sums, 2*barrierCycles + 4*sums*span/spacing})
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
		tile, lane := thread%t.keptLanes, thread/t.keptLanes
		if t.foldInner {
			tile, lane = thread/t.foldLanes, thread%t.foldLanes
		}
		if line := (position(tile, t.kept) + position(lane, t.folded)) * size / lineBytes; !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return len(lines)
}

// bytes is the memory that a block touches if it does so many neighbouring tiles.
func (t *tiling) bytes(tiles int) (total int) {
	for form, v := range t.views {
		elements, extent, left := 1, 1, tiles
		cover := func(a *axis, length int) {
			if a.strides[form] != 0 {
				elements, extent = elements*length, extent+(length-1)*abs(a.strides[form])
			}
		}
		for _, a := range slices.Backward(t.kept) {
			cover(a, min(left, a.tiles())*a.unroll)
			left = ceilDiv(left, a.tiles())
		}
		for _, a := range t.folded {
			cover(a, a.length)
		}
		if form < len(t.nest.In) {
			elements /= t.splits
		}
		total += min(elements, extent) * t.halves.ElementSize(v.Buffer)
	}
	return total
}
