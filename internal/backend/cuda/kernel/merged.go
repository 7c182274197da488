package kernel

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// Merged is what a merged kernel computes. As a step it is the first of its parts.
type Merged struct {
	compile.Step
	Parts []Share
}

// mergedWriter writes the kernel that runs chains side by side, each in its own range of blocks.
type mergedWriter struct {
	source
	launch *Launch
	halves Halves
	reads  int // the number of arguments before the first output
}

func launchChains(chains []*chain) *Launch {
	// Blocks start in order, so the slowest go first.
	slices.SortStableFunc(chains, func(a, b *chain) int { return cmp.Compare(b.alone-b.shared, a.alone-a.shared) })
	first := chains[0].tasks[0]
	merged := &Merged{Step: first.whole.nest}
	w := &mergedWriter{
		launch: &Launch{Origin: merged.Source(), Splits: 1, Threads: first.threads, Share: Share{merged, 1}},
		halves: first.whole.halves,
	}
	locals := make([]map[*compile.Buffer]local, len(chains))
	for i, c := range chains {
		var needed int
		locals[i], needed = c.locals()
		w.launch.Shared = max(w.launch.Shared, needed)
		for _, t := range c.tasks {
			merged.Parts = append(merged.Parts, t.whole.nest.work())
			for _, v := range t.views[:t.reads] {
				if _, isLocal := locals[i][v.Buffer]; !isLocal {
					w.reads++
				}
			}
		}
	}
	if len(merged.Parts) == 1 {
		w.launch.Share = merged.Parts[0]
	}
	for i, c := range chains {
		w.chain(c, locals[i])
	}
	if w.launch.Blocks <= processors {
		w.launch.resident = 1 // which leaves registers for more loads at once
	}
	return w.launch.define("merged", w.String(), w.halves)
}

func (w *mergedWriter) chain(c *chain, locals map[*compile.Buffer]local) {
	first := w.launch.Blocks
	w.launch.Blocks += c.tasks[0].part(c.rowCut).blocks
	w.line("if (blockIdx.x < %d) {", w.launch.Blocks)
	w.line("unsigned row = blockIdx.x - %d;", first)
	var running []*task // since the last barrier
	for _, t := range c.tasks {
		if slices.ContainsFunc(running, t.follows) {
			w.line("__syncthreads();")
			running = nil
		}
		running = append(running, t)
		part := w.writer(t.part(c.rowCut).tiling, locals)
		if c.rows == 0 {
			part.block(fmt.Sprint("row % ", part.passes()), fmt.Sprint("row / ", part.passes()))
			continue
		}
		w.line("for (unsigned pass = 0; pass < %d; pass++) {", part.passes())
		if part.block("pass", "0"); part.sumBytes() > 0 {
			w.line("__syncthreads();") // before the sums are overwritten
			running = nil
		}
		w.line("}")
	}
	w.line("return;")
	w.line("}")
}

// writer makes the tiling's views arguments of the kernel, except those of local buffers.
func (w *mergedWriter) writer(t *tiling, locals map[*compile.Buffer]local) *writer {
	own := *t
	own.rows = t.clone().rows
	part, l := &writer{tiling: &own, source: &w.source}, w.launch
	for form, v := range t.views {
		var pointer string
		switch place, isLocal := locals[v.Buffer]; {
		case isLocal:
			element := "float"
			if w.halves[v.Buffer] {
				element = "bf16"
			}
			pointer = fmt.Sprintf("(%s *)((Chunk *)sharedMemory() + %d) + %d", element, place.start/vectorBytes, v.Offset-place.low)
			for _, a := range own.rows {
				a.strides = slices.Clone(a.strides)
				a.strides[form] = 0
			}
		case form < len(t.nest.In):
			pointer, l.In = fmt.Sprint("p", len(l.In)), append(l.In, v)
		default:
			pointer, l.Out = fmt.Sprint("p", w.reads+len(l.Out)), append(l.Out, v)
		}
		part.pointers = append(part.pointers, pointer)
	}
	return part
}

// A local is a buffer that only one chain uses. Each block keeps its row of it in shared memory.
type local struct {
	start int // in bytes
	low   int // the element of the first row that lies there
}

// locals places in shared memory the buffers that fit, smallest first, and returns the bytes that the chain needs.
func (c *chain) locals() (placed map[*compile.Buffer]local, bytes int) {
	var buffers []*compile.Buffer
	prints, private := map[*compile.Buffer]footprint{}, c.private()
	for _, t := range c.tasks {
		p := t.part(c.rowCut)
		bytes = max(bytes, p.sumBytes())
		for form, v := range t.views {
			f := p.footprint(form, false)
			if _, seen := prints[v.Buffer]; !seen {
				buffers, prints[v.Buffer] = append(buffers, v.Buffer), f
			}
			prints[v.Buffer] = prints[v.Buffer].union(f)
		}
	}
	slices.SortStableFunc(buffers, func(a, b *compile.Buffer) int { return a.Size - b.Size })
	placed = map[*compile.Buffer]local{}
	for _, b := range buffers {
		f := prints[b]
		if c.rows == 0 || !private[b] || f.uneven || f.perStep != 0 || !f.apart(c.rows) {
			continue
		}
		low := f.low &^ 7 // which keeps vectors aligned
		size := ints.CeilDiv((f.high+1-low)*c.tasks[0].whole.halves.ElementSize(b), vectorBytes) * vectorBytes
		if bytes+size <= DefaultShared {
			placed[b], bytes = local{bytes, low}, bytes+size
		}
	}
	return placed, bytes
}
