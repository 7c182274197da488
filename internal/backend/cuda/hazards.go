package cuda

import (
	"slices"

	"github.com/syrinx-tts/syrinx/internal/backend/cuda/kernel"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/nv"
	"github.com/syrinx-tts/syrinx/internal/compile"
)

// access is a range of addresses that a step reads or writes some of.
type access struct {
	start, end nv.Ptr
	writes     bool
}

// accesses covers all that a step touches, in all its iterations if it is a loop.
func (p *program) accesses(step compile.Step, base func(*compile.Buffer) nv.Ptr) []access {
	var list []access
	reads := len(step.Reads())
	for i, v := range compile.Views(step) {
		low, high := kernel.Extent(*v)
		travel := (iterations(step) - 1) * v.PerStep
		low, high = max(low+min(travel, 0), 0), min(high+max(travel, 0)+1, v.Buffer.Size)
		if low < high {
			start, size := base(v.Buffer), p.halves.ElementSize(v.Buffer)
			list = append(list, access{start + nv.Ptr(low*size), start + nv.Ptr(high*size), i >= reads})
		}
	}
	return list
}

func (p *program) dependencies(base func(*compile.Buffer) nv.Ptr) [][]int {
	accesses := make([][]access, len(p.plan.Steps))
	for i, step := range p.plan.Steps {
		accesses[i] = p.accesses(step, base)
	}
	return dependencies(accesses)
}

// dependencies returns, for each step, the earlier ones that must finish first, in ascending order. It goes by
// addresses, so it also orders steps whose buffers only share memory.
func dependencies(steps [][]access) [][]int {
	var cuts []nv.Ptr
	for _, a := range slices.Concat(steps...) {
		cuts = append(cuts, a.start, a.end)
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)

	// A cell is the memory from one cut to the next.
	cells := make([]struct{ writer, readers []int }, len(cuts))
	after := make([][]int, len(steps))
	for step, accesses := range steps {
		var before []int
		for _, a := range accesses {
			for i, _ := slices.BinarySearch(cuts, a.start); cuts[i] < a.end; i++ {
				cell := &cells[i]
				before = append(before, cell.writer...)
				if a.writes {
					before = append(before, cell.readers...)
					cell.writer, cell.readers = append(cell.writer[:0], step), cell.readers[:0]
				} else {
					cell.readers = append(cell.readers, step)
				}
			}
		}
		slices.Sort(before)
		after[step] = slices.Clone(slices.DeleteFunc(slices.Compact(before), func(other int) bool { return other == step }))
	}
	return after
}
