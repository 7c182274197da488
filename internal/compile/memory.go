package compile

import (
	"cmp"
	"slices"

	"github.com/syrinx-tts/syrinx/internal/ints"
)

// Alignment divides every offset in the arena, in bytes.
const Alignment = 256

// Layout places the buffers that last for one run in one block of memory.
type Layout struct {
	Offsets map[*Buffer]int // in bytes
	Bytes   int
}

// Arrange plans the arena, given each buffer's size in bytes. Buffers share
// memory when no step needs both. Inputs last from before the first step, and
// outputs until after the last. Setup uses the same arena, before any input is set.
func Arrange(plan *Plan, bytes func(*Buffer) int) Layout {
	layout := Layout{Offsets: map[*Buffer]int{}}
	homes := SumsInPlace(plan.Steps)
	layout.place(lifetimes(plan.Setup, nil, nil, nil), bytes)
	layout.place(lifetimes(plan.Steps, plan.Inputs, plan.Outputs, homes), bytes)
	for b, home := range homes {
		layout.Offsets[b] = layout.Offsets[home]
	}
	return layout
}

// SumsInPlace maps the result of an exchange to the buffer whose memory it takes over: its operand,
// if nothing else needs that any more.
func SumsInPlace(steps []Step) map[*Buffer]*Buffer {
	u, homes := usageOf(steps), map[*Buffer]*Buffer{}
	free := func(v View) bool { return v.Buffer.Kind == Temporary && v.whole() }
	for i, step := range steps {
		if sum, ok := step.(*AllSum); ok && free(sum.In) && free(sum.Out) && slices.Max(u.reads[sum.In.Buffer]) == i {
			homes[sum.Out.Buffer] = cmp.Or(homes[sum.In.Buffer], sum.In.Buffer)
		}
	}
	return homes
}

// A lifetime runs from the first step that touches a buffer to the last.
type lifetime struct {
	buffer      *Buffer
	first, last int
}

func lifetimes(steps []Step, inputs, outputs []*Buffer, homes map[*Buffer]*Buffer) []*lifetime {
	var all []*lifetime
	byBuffer := map[*Buffer]*lifetime{}
	now := 0
	touch := func(b *Buffer, at int) {
		if b = cmp.Or(homes[b], b); !b.Kind.InArena() {
			return
		}
		if byBuffer[b] == nil {
			byBuffer[b] = &lifetime{b, at, at}
			all = append(all, byBuffer[b])
		}
		byBuffer[b].first, byBuffer[b].last = min(byBuffer[b].first, at), max(byBuffer[b].last, at)
	}
	for _, b := range inputs {
		touch(b, now)
	}
	var spans []lifetime // of what a loop's body touches, with the loop's extent
	for _, step := range steps {
		body, start := []Step{step}, now+1
		loop, isLoop := step.(*Loop)
		if isLoop {
			body = loop.Body
		}
		for _, inner := range body {
			now++
			for _, v := range Views(inner) {
				touch(v.Buffer, now)
				if isLoop && v.Buffer.Kind.InArena() {
					spans = append(spans, lifetime{cmp.Or(homes[v.Buffer], v.Buffer), start, start + len(body) - 1})
				}
			}
		}
	}
	for _, b := range outputs {
		touch(b, now+1)
	}
	// What crosses a loop's boundary is needed in all its iterations.
	for _, span := range spans {
		if life := byBuffer[span.buffer]; life.first < span.first || life.last > span.last {
			touch(span.buffer, span.first)
			touch(span.buffer, span.last)
		}
	}
	return all
}

// place gives each buffer the tightest gap that is free throughout its life. The largest go first,
// so that small ones fill the gaps between them and leave none.
func (l *Layout) place(lives []*lifetime, bytes func(*Buffer) int) {
	type block struct{ start, end, first, last int }
	var taken []block // by start
	slices.SortStableFunc(lives, func(a, b *lifetime) int { return cmp.Compare(bytes(b.buffer), bytes(a.buffer)) })
	for _, life := range lives {
		size := ints.RoundUp(bytes(life.buffer), Alignment)
		start, waste, free := -1, 0, 0
		for _, b := range taken {
			if b.last < life.first || b.first > life.last {
				continue
			}
			if spare := b.start - free - size; spare >= 0 && (start < 0 || spare < waste) {
				start, waste = free, spare
			}
			free = max(free, b.end)
		}
		if start < 0 {
			start = free
		}
		index, _ := slices.BinarySearchFunc(taken, start, func(b block, start int) int { return cmp.Compare(b.start, start) })
		taken = slices.Insert(taken, index, block{start, start + size, life.first, life.last})
		l.Offsets[life.buffer], l.Bytes = start, max(l.Bytes, start+size)
	}
}
