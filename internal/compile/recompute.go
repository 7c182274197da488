package compile

import (
	"maps"
	"slices"
)

const (
	// nearby is how many steps a result stays in the cache, so that reading it beats computing it again.
	nearby = 16
	// cheapTerms bounds a formula that is computed again.
	cheapTerms = 32
)

// recomputer has the backward pass compute again what a Map of the forward pass would keep for it, such
// as a dropout mask or a batch norm's stages. It adds no step, and no trip through memory.
type recomputer struct {
	steps []Step
	usage
}

func recompute(steps []Step) []Step {
	r := &recomputer{steps, usageOf(steps)}
	// Backwards, since a Map that takes a formula in reads that formula's inputs.
	for at, step := range slices.Backward(steps) {
		if m, ok := step.(*Map); ok && !m.commit {
			r.consider(at, m)
		}
	}
	return slices.DeleteFunc(steps, func(step Step) bool {
		m, ok := step.(*Map)
		return ok && len(m.Out) == 0
	})
}

// consider drops all of a Map's outputs that their readers can compute, if together they take much
// more memory than the inputs that must then be kept.
func (r *recomputer) consider(at int, m *Map) {
	rewritten, needed := map[int]Step{}, map[*Buffer]int{}
	var kept []int
	saved := 0
	for k, out := range m.Out {
		formula := m.keeping(k)
		if !r.inline(at, formula, rewritten) {
			kept = append(kept, k)
			continue
		}
		saved += out.Buffer.Size * (r.last(out.Buffer) - at)
		for _, in := range formula.In {
			needed[in.Buffer] = max(needed[in.Buffer], r.last(out.Buffer))
		}
	}
	spent := 0
	for b, until := range needed {
		if b.Kind.InArena() {
			spent += b.Size * max(until-r.last(b), 0)
		}
	}
	if rewritten[at] = m.keeping(kept...); saved <= spent*3/2 || r.extraTraffic(rewritten) > 0 {
		return
	}
	for i, step := range rewritten {
		r.replace(i, step)
	}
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
// load. It adds none unless all can be.
func (r *recomputer) inline(at int, formula *Map, rewritten map[int]Step) bool {
	out := formula.Out[0]
	last := r.last(out.Buffer)
	if out.Buffer.Kind != Temporary || !out.whole() || last <= at+nearby || len(formula.Terms) > cheapTerms {
		return false
	}
	for _, in := range formula.In {
		if slices.ContainsFunc(r.writers[in.Buffer], func(i int) bool { return at <= i && i <= last }) {
			return false
		}
	}
	readers := map[int]Step{}
	for _, i := range r.reads[out.Buffer] {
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

// extraTraffic is how many more elements the rewritten steps load and store than the present ones.
func (r *recomputer) extraTraffic(rewritten map[int]Step) (extra int) {
	traffic := func(step Step) (elements int) {
		for _, v := range Views(step) {
			elements += min(v.Shape.Size(), v.Buffer.Size)
		}
		return elements
	}
	for i, step := range rewritten {
		extra += traffic(step) - traffic(r.steps[i])
	}
	return extra
}

// withFormula returns a step like a Map or a Reduce that computes a formula's output where that loads it, or else nil.
func withFormula(step Step, formula *Map) Step {
	switch s := step.(type) {
	case *Map:
		merged := s.after(formula.reshaped(s.Shape))
		if merged == nil {
			merged = s.reshaped(formula.Shape).after(formula)
		}
		if merged != nil && !s.commit {
			collapse(merged)
			return merged
		}
	case *Reduce:
		if merged := s.asMap().after(formula.reshaped(s.Shape)); merged != nil {
			return &Reduce{s.Origin, s.ReduceSpec, s.Shape, merged.In, merged.Terms, merged.Results[0], s.Out}
		}
	}
	return nil
}
