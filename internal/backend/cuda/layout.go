package cuda

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/nv"
	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// spareRoom is what a layout sets out to take beyond the tightest, to keep apart the buffers of steps that could
// overlap. The benchmark models gain almost nothing from more. It is a variable for tests.
var spareRoom = 64 << 20

// reserve lays the program out, and takes the memory. It does without the spare room rather than fail.
func (p *program) reserve() error {
	tight, roomy := p.arrange()
	p.layout = roomy
	err := p.device.reserve(roomy.Bytes)
	if errors.Is(err, graph.ErrOutOfMemory) {
		p.layout, err = tight, p.device.reserve(tight.Bytes)
	}
	return err
}

// arrange plans a program's share of the arena twice: in the least memory, and in a little more. A step that takes
// over memory must wait for all that used it, which in the first layout puts nearly all steps in single file.
func (p *program) arrange() (tight, roomy compile.Layout) {
	tight = compile.Arrange(p.plan, p.bytes)
	if debug := p.device.debug; debug.serial || debug.linear || debug.tight {
		return tight, tight
	}
	lives, all := p.lives(), 0
	for _, l := range lives {
		all += l.bytes
	}
	roomy = spreadOut(lives, p.dependencies(p.apart()), p.costs(), min(tight.Bytes+spareRoom, all))
	if roomy.Bytes > tight.Bytes+spareRoom+tight.Bytes/8 { // too much went to gaps
		return tight, tight
	}
	for _, b := range compile.Buffers(p.plan.Setup) {
		if b.Kind.InArena() {
			roomy.Offsets[b], roomy.Bytes = tight.Offsets[b], max(roomy.Bytes, tight.Offsets[b]+padded(p.bytes(b)))
		}
	}
	return tight, roomy
}

func (p *program) bytes(b *compile.Buffer) int { return b.Size * p.halves.ElementSize(b) }

func padded(bytes int) int {
	return ints.RoundUp(bytes, compile.Alignment)
}

// apart makes up addresses at which no buffers share memory.
func (p *program) apart() func(*compile.Buffer) nv.Ptr {
	bases, end := map[*compile.Buffer]nv.Ptr{}, 0
	for _, b := range compile.Buffers(p.plan.Steps) {
		bases[b], end = nv.Ptr(end), end+padded(p.bytes(b))
	}
	return func(b *compile.Buffer) nv.Ptr { return bases[b] }
}

// life is a use of some of the arena.
type life struct {
	buffers []*compile.Buffer // one, or an exchange's input and output
	bytes   int
	steps   []int // that touch it, in order
	// An input is there before the first step, and an output after the last.
	input, output bool
}

// lives lists the uses of the arena. An exchange sums in place: were its input's memory free for later steps, they
// would wait for it instead of overlapping with it.
func (p *program) lives() (lives []*life) {
	byBuffer, homes := map[*compile.Buffer]*life{}, compile.SumsInPlace(p.plan.Steps)
	lifeOf := func(b *compile.Buffer) *life {
		if home := byBuffer[homes[b]]; home != nil && byBuffer[b] == nil {
			byBuffer[b], home.buffers = home, append(home.buffers, b)
		}
		if byBuffer[b] == nil {
			byBuffer[b] = &life{buffers: []*compile.Buffer{b}, bytes: padded(p.bytes(b)), input: b.Kind == compile.Input, output: b.Kind == compile.Output}
			lives = append(lives, byBuffer[b])
		}
		return byBuffer[b]
	}
	for _, b := range slices.Concat(p.plan.Inputs, p.plan.Outputs) {
		lifeOf(b)
	}
	for i, step := range p.plan.Steps {
		for _, b := range compile.Buffers([]compile.Step{step}) {
			if b.Kind.InArena() {
				lifeOf(b).steps = append(lifeOf(b).steps, i)
			}
		}
	}
	return lives
}

// spreadOut follows the steps on a GPU that starts each as soon as it can. A life gets memory whose users would be done
// by then, or else that which comes free soonest. It goes beyond the budget only where no gap is large enough.
func spreadOut(lives []*life, after [][]int, costs []float64, budget int) compile.Layout {
	layout, space := compile.Layout{Offsets: map[*compile.Buffer]int{}}, space{[]gap{{end: budget}}, budget}
	place := func(l *life, wanted float64) float64 {
		offset, free := space.take(l.bytes, wanted, l.brief())
		for _, b := range l.buffers {
			layout.Offsets[b] = offset
		}
		layout.Bytes = max(layout.Bytes, offset+l.bytes)
		return free
	}
	born, dying := make([][]*life, len(after)), make([][]*life, len(after))
	for _, l := range slices.SortedStableFunc(slices.Values(lives), func(a, b *life) int { return cmp.Compare(b.bytes, a.bytes) }) {
		if l.input || l.steps == nil {
			place(l, 0)
		} else {
			born[l.steps[0]] = append(born[l.steps[0]], l)
		}
		if !l.output && l.steps != nil {
			dying[slices.Max(l.steps)] = append(dying[slices.Max(l.steps)], l)
		}
	}
	ends := make([]float64, len(after))
	for i := range after {
		start := latest(ends, after[i])
		for _, l := range born[i] {
			start = max(start, place(l, start))
		}
		ends[i] = start + costs[i]
		for _, l := range dying[i] {
			space.give(layout.Offsets[l.buffers[0]], l.bytes, latest(ends, l.steps))
		}
	}
	return layout
}

func latest(times []float64, steps []int) (last float64) {
	for _, i := range steps {
		last = max(last, times[i])
	}
	return last
}

// brief lives fill the arena from the top, so that they leave no holes among the others.
func (l *life) brief() bool {
	const briefSteps = 8
	return l.steps != nil && !l.input && !l.output && slices.Max(l.steps)-l.steps[0] < briefSteps
}

// space is the arena's gaps, in order.
type space struct {
	gaps []gap
	end  int
}

type gap struct {
	start, end int
	free       float64 // when its last user ends
}

// take returns the lowest or highest memory that is free at the wanted time, or else the soonest, and when it is free.
func (s *space) take(bytes int, wanted float64, highest bool) (offset int, free float64) {
	offset, free = -1, math.Inf(1)
	for i, g := range s.gaps {
		end, its := g.start, wanted
		for j := i; j < len(s.gaps) && s.gaps[j].start == end && end < g.start+bytes && its <= free; j++ {
			end, its = s.gaps[j].end, max(its, s.gaps[j].free)
		}
		if end >= g.start+bytes && (its < free || its == free && highest) {
			if offset, free = g.start, its; highest {
				offset = end - bytes
			}
		}
	}
	if offset < 0 {
		s.grow(bytes)
		return s.take(bytes, wanted, highest)
	}
	s.remove(offset, offset+bytes)
	return offset, free
}

func (s *space) remove(start, end int) {
	first := slices.IndexFunc(s.gaps, func(g gap) bool { return g.end > start })
	last := slices.IndexFunc(s.gaps, func(g gap) bool { return g.end >= end })
	rests := []gap{s.gaps[first], s.gaps[last]}
	rests[0].end, rests[1].start = start, end
	s.gaps = slices.Replace(s.gaps, first, last+1, slices.DeleteFunc(rests, func(g gap) bool { return g.start == g.end })...)
}

// grow makes the gaps at the end add up to so many bytes.
func (s *space) grow(bytes int) {
	start := s.end
	for _, g := range slices.Backward(s.gaps) {
		if g.end == start {
			start = g.start
		}
	}
	s.gaps, s.end = append(s.gaps, gap{start: s.end, end: start + bytes}), start+bytes
}

func (s *space) give(offset, bytes int, free float64) {
	i, _ := slices.BinarySearchFunc(s.gaps, offset, func(g gap, offset int) int { return cmp.Compare(g.start, offset) })
	s.gaps = slices.Insert(s.gaps, i, gap{offset, offset + bytes, free})
}
