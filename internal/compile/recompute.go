package compile

import (
	"maps"
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
)

const (
	// nearby is how many steps it takes until keeping a tensor counts as a use of memory.
	nearby = 16
	// cheapTerms bounds a formula that is computed again.
	cheapTerms = 32
)

// recomputer has the readers of a Map's result compute it, where storing it costs more. That spares the
// backward pass a dropout mask or the stages of a loss, and it fuses Maps across slices, transposes and
// reshapes. It adds no step, and no trip through memory.
type recomputer struct {
	steps []Step
	usage
	reach int // the most steps from a formula to its readers
}

func recompute(steps []Step) []Step {
	for _, step := range steps {
		if loop, ok := step.(*Loop); ok {
			loop.Body = recompute(loop.Body)
		}
	}
	r := &recomputer{steps: steps, usage: usageOf(steps)}
	// Neighbours fuse first: a result that the backward pass has come to need must be stored.
	for _, r.reach = range []int{nearby, len(steps)} {
		// Backwards, since a Map that takes a formula in reads that formula's inputs.
		for at, step := range slices.Backward(steps) {
			if m, ok := step.(*Map); ok && !m.commit {
				r.thin(at)
			}
		}
	}
	return slices.DeleteFunc(steps, func(step Step) bool {
		m, ok := step.(*Map)
		return ok && len(m.Out) == 0
	})
}

// thin drops a Map's outputs one by one while that pays. The rest may still pay together, by sharing inputs.
func (r *recomputer) thin(at int) {
	outputs := func() []int { return indices(r.steps[at].(*Map).Out) }
	for slices.ContainsFunc(outputs(), func(k int) bool { return r.drop(at, k) }) {
	}
	if len(outputs()) > 1 {
		r.drop(at, outputs()...)
	}
}

// drop stops storing those of some outputs of a Map that their readers can compute, if that pays.
func (r *recomputer) drop(at int, outputs ...int) bool {
	m := r.steps[at].(*Map)
	others := slices.DeleteFunc(indices(m.Out), func(k int) bool { return slices.Contains(outputs, k) })
	// A part of a buffer is no source: the readers may be what fills the rest, as in a reflection.
	sources := slices.DeleteFunc(slices.Clone(others), func(k int) bool { return m.Out[k].Shape.Size() < m.Out[k].Buffer.Size })
	rewritten, needed := map[int]Step{}, map[*Buffer]int{}
	kept, saved, end := others, 0, at
	for _, k := range outputs {
		formula, last := m.part([]int{k}, sources), r.last(m.Out[k].Buffer)
		if !r.inline(at, formula, rewritten) {
			kept = append(kept, k)
			continue
		}
		saved, end = saved+m.Out[k].Buffer.Size*(last-at), max(end, last)
		for _, in := range formula.In {
			needed[in.Buffer] = max(needed[in.Buffer], last)
		}
	}
	if len(rewritten) == 0 {
		return false
	}
	rewritten[at] = m.part(kept, nil)
	traffic, work := r.extraCost(rewritten)
	near, spent := end <= at+nearby, r.extraMemory(at, needed)
	faster := near && traffic+work < 0 || !near && traffic+work+r.spilled(at, needed) < 0 && spent <= saved*5/4
	smaller := traffic <= 0 && !near && spent*3/2 < saved
	if !faster && !smaller {
		return false
	}
	for i, step := range rewritten {
		r.replace(i, step)
	}
	return true
}

func indices[T any](list []T) []int {
	all := make([]int, len(list))
	for i := range all {
		all[i] = i
	}
	return all
}

func (r *recomputer) replace(at int, step Step) {
	for _, v := range r.steps[at].Reads() {
		r.reads[v.Buffer] = slices.DeleteFunc(r.reads[v.Buffer], func(i int) bool { return i == at })
	}
	for _, v := range step.Reads() {
		r.reads[v.Buffer] = append(r.reads[v.Buffer], at)
	}
	r.steps[at] = step
}

// last returns the last step that reads a buffer, or 0.
func (r *recomputer) last(b *Buffer) int { return slices.Max(append([]int{0}, r.reads[b]...)) }

// inline adds to rewritten each reader of a formula's one output, with the formula in place of the
// loads. It adds none unless all can be.
func (r *recomputer) inline(at int, formula *Map, rewritten map[int]Step) bool {
	out, m := formula.Out[0].Buffer, r.steps[at].(*Map)
	// What a loop stacks has no reader in its body, or one that sees a part of it.
	if out.Kind != Temporary || len(r.reads[out]) == 0 || len(formula.Terms) > cheapTerms {
		return false
	}
	last := r.last(out)
	if last > at+r.reach {
		return false
	}
	for _, in := range formula.In {
		ownInput := slices.ContainsFunc(m.In, func(v View) bool { return v.Buffer == in.Buffer })
		if slices.ContainsFunc(r.writers[in.Buffer], func(i int) bool { return at < i && i < last || i == at && ownInput }) {
			return false
		}
	}
	readers := map[int]Step{}
	for _, i := range r.reads[out] {
		reader := r.steps[i]
		if rewritten[i] != nil {
			reader = rewritten[i]
		}
		if readers[i] = withFormula(reader, formula); readers[i] == nil {
			return false
		}
	}
	maps.Copy(rewritten, readers)
	return true
}

// extraMemory is what it takes, in elements times steps, to keep each buffer until a step.
func (r *recomputer) extraMemory(at int, until map[*Buffer]int) (spent int) {
	for b, step := range until {
		if b.Kind.InArena() {
			spent += b.Size * max(step-max(at, r.last(b)), 0)
		}
	}
	return spent
}

// spilled is the size of the products' results that a Map would have been the last to read. Back ends pass
// those on without a trip through memory.
func (r *recomputer) spilled(at int, until map[*Buffer]int) (elements int) {
	for b := range until {
		if writers := r.writers[b]; len(writers) == 1 && productOf(r.steps[writers[0]]) != nil && r.last(b) <= at {
			elements += b.Size
		}
	}
	return elements
}

// extraCost is how much more the rewritten steps cost than the present ones.
func (r *recomputer) extraCost(rewritten map[int]Step) (traffic, work int) {
	for i, step := range rewritten {
		before, after := asFormula(r.steps[i]), asFormula(step)
		traffic, work = traffic+after.traffic()-before.traffic(), work+after.work()-before.work()
	}
	return traffic, work
}

// traffic is the number of elements that a Map loads and stores.
func (m *Map) traffic() (elements int) {
	for _, v := range Views(m) {
		elements += v.distinct()
	}
	return elements
}

// work is roughly how many elements could be loaded in the time of a Map's arithmetic, on a CPU or a GPU.
func (m *Map) work() int {
	sixteenths := 0
	for _, term := range m.Terms {
		switch {
		case term.Kind != Apply:
		case term.Fn == graph.FnDiv || term.Fn == graph.FnSqrt || term.Fn == graph.FnMix:
			sixteenths += 4
		case graph.FnExp <= term.Fn && term.Fn <= graph.FnCos:
			sixteenths += 8
		default:
			sixteenths++
		}
	}
	return m.Shape.Size() * sixteenths / 16
}
