package compile

import (
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
)

// optimizer removes steps and trips through memory from a plan.
type optimizer struct {
	Options
	readers map[*Buffer]int // views that read a buffer, in the whole plan
}

func newOptimizer(plan *Plan, options Options) *optimizer {
	o := &optimizer{Options: options, readers: map[*Buffer]int{}}
	for _, step := range slices.Concat(plan.Setup, plan.Steps) {
		o.count(step, 1)
	}
	return o
}

func (o *optimizer) count(step Step, change int) {
	for _, v := range step.Reads() {
		o.readers[v.Buffer] += change
	}
}

func (o *optimizer) optimize(steps []Step) []Step {
	for _, step := range steps {
		if loop, ok := step.(*Loop); ok {
			loop.Body = o.optimize(loop.Body)
		}
	}
	if steps = o.dropUnread(steps); !o.NoAddends {
		steps = o.absorbAdditions(steps)
	}
	steps = o.updateInPlace(o.fuse(o.elideCopies(steps)))
	for _, step := range steps {
		collapse(step)
	}
	return steps
}

// dropUnread removes the copies that lowering has found a way round.
func (o *optimizer) dropUnread(steps []Step) []Step {
	return slices.DeleteFunc(steps, func(step Step) bool {
		m, ok := step.(*Map)
		unread := ok && m.Out[0].Buffer.Kind == Temporary && o.readers[m.Out[0].Buffer] == 0
		if unread {
			o.count(m, -1)
		}
		return unread
	})
}

func productOf(step Step) *Product {
	if s, ok := step.(interface{ product() *Product }); ok {
		return s.product()
	}
	return nil
}

// absorbAdditions turns an addition to a product's result into an addend of it.
func (o *optimizer) absorbAdditions(steps []Step) []Step {
	var kept []Step
	lastWriter := map[*Buffer]int{} // counted from 1, so that 0 is before all
	absorb := func(m *Map, result, addend View) bool {
		at := lastWriter[result.Buffer]
		if at <= lastWriter[addend.Buffer] || !result.whole() || o.readers[result.Buffer] != 1 {
			return false
		}
		p := productOf(kept[at-1])
		if conv, ok := kept[at-1].(*Conv); p == nil || ok && conv.Op == graph.OpConvWeight {
			return false
		}
		addend, ok := addend.Reshaped(p.Out.Shape...)
		if !ok || addend.Strides[2] != 1 && addend.Shape[2] != 1 || slices.Min(addend.Strides) < 0 {
			return false
		}
		addend.Strides[2] = 1
		p.Addends, p.Out.Buffer = append(p.Addends, addend), m.Out[0].Buffer
		lastWriter[p.Out.Buffer] = at
		return true
	}
	for _, step := range steps {
		m, ok := step.(*Map)
		if ok && len(m.In) == 2 && m.Terms[2].Fn == graph.FnAdd &&
			(absorb(m, m.In[0], m.In[1]) || absorb(m, m.In[1], m.In[0])) {
			continue
		}
		kept = append(kept, step)
		for _, v := range step.Writes() {
			lastWriter[v.Buffer] = len(kept)
		}
	}
	return kept
}

// usage indexes a list of steps by buffer.
type usage struct {
	views   map[*Buffer][]*View
	writers map[*Buffer][]int
	reads   map[*Buffer][]int
}

func usageOf(steps []Step) usage {
	u := usage{map[*Buffer][]*View{}, map[*Buffer][]int{}, map[*Buffer][]int{}}
	for i, step := range steps {
		for _, v := range step.Reads() {
			u.views[v.Buffer], u.reads[v.Buffer] = append(u.views[v.Buffer], v), append(u.reads[v.Buffer], i)
		}
		for _, v := range step.Writes() {
			u.views[v.Buffer], u.writers[v.Buffer] = append(u.views[v.Buffer], v), append(u.writers[v.Buffer], i)
		}
	}
	return u
}

// bypass makes a copy needless, by moving its source buffer to its destination.
func (o *optimizer) bypass(u usage, m *Map) {
	from, to := m.In[0].Buffer, m.Out[0]
	for _, v := range u.views[from] {
		v.Buffer, v.Offset, v.PerStep = to.Buffer, v.Offset+to.Offset, v.PerStep+to.PerStep
	}
	u.views[to.Buffer] = append(u.views[to.Buffer], u.views[from]...)
	o.readers[to.Buffer] += o.readers[from] - 1
	to.Buffer.Exact = to.Buffer.Exact || from.Exact
}

// elideCopies has values computed where they would be copied to.
func (o *optimizer) elideCopies(steps []Step) []Step {
	u := usageOf(steps)
	pinned := map[*Buffer]bool{}
	for _, step := range steps {
		if m, ok := step.(*Map); ok && m.commit {
			pinned[m.In[0].Buffer] = true
		}
	}
	return slices.DeleteFunc(steps, func(step Step) bool {
		m, ok := step.(*Map)
		if !ok || !m.IsCopy() {
			return false
		}
		from, to := m.In[0], m.Out[0]
		// In a loop's body, a buffer that was written outside it must stay.
		local := len(u.writers[from.Buffer]) > 0 && from.Buffer.Kind == Temporary && !pinned[from.Buffer]
		if !local || !from.whole() || !to.Dense() || to.Buffer.Kind == State || to.Buffer.Kind == Variable {
			return false
		}
		o.bypass(u, m)
		return true
	})
}

// updateInPlace has a variable's or a state's new value computed over the old
// one, wherever nothing needs the old one any more.
func (o *optimizer) updateInPlace(steps []Step) []Step {
	u, original := usageOf(steps), slices.Clone(steps)
	return slices.DeleteFunc(steps, func(step Step) bool {
		m, ok := step.(*Map)
		if !ok || !m.commit {
			return false
		}
		next, old := m.In[0].Buffer, m.Out[0].Buffer
		first := u.writers[next][0]
		for _, reader := range u.reads[old] {
			if reader > first || reader == first && !canOverwrite(original[first], old, next) {
				return false
			}
		}
		o.bypass(u, m)
		return true
	})
}

// canOverwrite reports whether a step reads each element of old only to compute
// the same element of next.
func canOverwrite(step Step, old, next *Buffer) bool {
	var pointwise []*View
	if p := productOf(step); p != nil {
		pointwise = refs(p.Addends)
	} else if m, ok := step.(*Map); ok {
		pointwise = m.Reads()
	}
	for _, read := range step.Reads() {
		for _, written := range step.Writes() {
			if read.Buffer != old || written.Buffer != next {
				continue
			}
			moved := *written
			if moved.Buffer = old; !slices.Contains(pointwise, read) || !read.Same(moved) {
				return false
			}
		}
	}
	return true
}
