package kernel

import (
	"fmt"
	"slices"
	"strings"
)

// batchWriter writes a kernel in which each of some launches has its own range of blocks.
type batchWriter struct {
	source
	launch *Launch
	reads  int // the number of arguments before the first output
}

// launchBatch joins launches of one block size that do not depend on each other. Those of one kernel share its code.
func launchBatch(members []*job, halves Halves) *Launch {
	launches := make([]*Launch, len(members))
	for i, member := range members {
		launches[i] = member.step.(*Launch)
	}
	first, merged := launches[0], &Merged{Step: launches[0].Computes}
	w := &batchWriter{launch: &Launch{Origin: first.Origin, Splits: 1, Threads: first.Threads, Share: Share{merged, 1}}}
	for _, l := range launches {
		merged.Parts, w.reads = append(merged.Parts, l.Share), w.reads+len(l.In)
		w.launch.Shared = max(w.launch.Shared, l.Shared)
	}
	slices.SortStableFunc(launches, func(a, b *Launch) int { return strings.Compare(a.Name, b.Name) })
	for len(launches) > 0 {
		twins := 1
		for twins < len(launches) && launches[twins].Name == launches[0].Name {
			twins++
		}
		w.twins(launches[:twins])
		launches = launches[twins:]
	}
	return w.launch.define("batch", w.String(), halves)
}

// twins writes the code of launches that differ only in their arguments, which it calls q0, q1, ...
func (w *batchWriter) twins(launches []*Launch) {
	l, start := launches[0], w.launch.Blocks
	blocks := l.Blocks * l.Splits
	w.launch.Blocks += len(launches) * blocks
	w.line("if (blockIdx.x < %d) {", w.launch.Blocks)
	w.line("unsigned twin = (blockIdx.x - %d) / %d, block = (blockIdx.x - %[1]d) %% %[2]d;", start, blocks)
	part := &writer{tiling: l.tiling, source: &w.source}
	for i, argument := range w.arguments(l) {
		part.pointers = append(part.pointers, fmt.Sprint("q", i))
		w.line("auto q%d = p%d;", i, argument)
	}
	w.line("switch (twin) {")
	for twin, other := range launches[1:] {
		w.line("case %d:", twin+1)
		for i, argument := range w.arguments(other) {
			w.line("q%d = p%d;", i, argument)
		}
		w.line("break;")
	}
	w.line("}")
	if l.packing != nil {
		w.WriteString(l.packing.code("block", part.pointers))
	} else {
		part.block(fmt.Sprint("block % ", l.Blocks), fmt.Sprint("block / ", l.Blocks))
	}
	w.line("return;")
	w.line("}")
}

// arguments adds a launch's views to the kernel's, and returns their numbers.
func (w *batchWriter) arguments(l *Launch) (numbers []int) {
	for i := range l.In {
		numbers = append(numbers, len(w.launch.In)+i)
	}
	for i := range l.Out {
		numbers = append(numbers, w.reads+len(w.launch.Out)+i)
	}
	w.launch.In, w.launch.Out = append(w.launch.In, l.In...), append(w.launch.Out, l.Out...)
	return numbers
}
