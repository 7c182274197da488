package cuda

import (
	"slices"

	"github.com/syrinx-tts/syrinx/internal/backend/cuda/kernel"
	"github.com/syrinx-tts/syrinx/internal/compile"
)

// twinner gives bfloat16 products their operands where those are stored in float32. Such a buffer gets a bfloat16 twin,
// which is written together with it: a weight is thus rounded once a run, and a loop's state costs no extra kernel.
type twinner struct {
	halves   kernel.Halves
	twins    map[*compile.Buffer]*compile.Buffer
	lastRead map[*compile.Buffer]int
	hoist    bool // twins of Fixed buffers are made once, by setup
	setup    []compile.Step
}

// addTwins returns the steps with all the conversions that they need, and those to be added to the plan's setup.
func addTwins(steps []compile.Step, halves kernel.Halves, hoist bool) (result, setup []compile.Step) {
	t := &twinner{halves: halves, hoist: hoist, twins: map[*compile.Buffer]*compile.Buffer{}, lastRead: map[*compile.Buffer]int{}}
	steps = rewrite(rewrite(steps, t.widenResult), t.hoistPacking)
	for i, step := range steps {
		for _, v := range t.wideOperands(step) {
			t.lastRead[v.Buffer] = i
		}
	}
	for i, step := range steps {
		operands := bufferSet{}
		for _, v := range t.wideOperands(step) {
			result, operands[v.Buffer] = append(result, t.start(step.Source(), v.Buffer)...), true
			v.Buffer = t.twin(v.Buffer)
		}
		late := finalStates(step, operands)
		result = append(result, rewrite([]compile.Step{step}, func(s compile.Step) []compile.Step { return t.mirror(s, i, late) })...)
		for _, b := range late {
			if t.lastRead[b] > i {
				result = append(result, copyNest(step.Source(), compile.Whole(t.twin(b), b.Size), compile.Whole(b, b.Size)))
			}
		}
	}
	return result, t.setup
}

// finalStates lists the states that a loop writes and none of its products reads. Only their last values need twins.
func finalStates(step compile.Step, operands bufferSet) (states []*compile.Buffer) {
	if _, ok := step.(*compile.Loop); ok {
		for _, v := range step.Writes() {
			if v.Buffer.Kind == compile.State && !operands[v.Buffer] && !slices.Contains(states, v.Buffer) {
				states = append(states, v.Buffer)
			}
		}
	}
	return states
}

// widenResult lets a call that can only write bfloat16 fill a float32 buffer.
func (t *twinner) widenResult(step compile.Step) []compile.Step {
	c, ok := step.(*call)
	if !ok || !c.halfOut || t.halves[c.out.Buffer] {
		return []compile.Step{step}
	}
	widen := c.divert()
	t.halves[c.out.Buffer] = true
	return []compile.Step{c, widen}
}

// hoistPacking has a weight that never changes packed once.
func (t *twinner) hoistPacking(step compile.Step) []compile.Step {
	if p, ok := step.(*kernel.Packing); ok && t.hoist && p.Weight.Buffer.Fixed && p.Weight.PerStep == 0 {
		p.Packed.Buffer.Kind, t.setup = compile.Derived, append(t.setup, p)
		return nil
	}
	return []compile.Step{step}
}

// wideOperands lists the float32 operands of the step's bfloat16 products.
func (t *twinner) wideOperands(step compile.Step) []*compile.View {
	var views []*compile.View
	for _, step := range flatten(step) {
		views = append(views, roundedReads(step)...)
	}
	return slices.DeleteFunc(views, func(v *compile.View) bool { return t.halves[v.Buffer] })
}

// computed reports whether all of b's elements come from the steps being rewritten.
func computed(b *compile.Buffer) bool { return b.Kind.InArena() && b.Kind != compile.Input }

func (t *twinner) twin(b *compile.Buffer) *compile.Buffer {
	if t.twins[b] == nil {
		t.twins[b] = &compile.Buffer{Size: b.Size}
		if b.Kind == compile.State {
			t.twins[b].Kind = compile.State
		}
		t.halves[t.twins[b]] = true
	}
	return t.twins[b]
}

// start fills the twin of a buffer that had elements before the run, when it is first needed.
func (t *twinner) start(origin compile.Origin, b *compile.Buffer) []compile.Step {
	if computed(b) || t.twins[b] != nil {
		return nil
	}
	round := copyNest(origin, compile.Whole(t.twin(b), b.Size), compile.Whole(b, b.Size))
	if b.Fixed && t.hoist {
		t.twin(b).Kind, t.setup = compile.Derived, append(t.setup, round)
		return nil
	}
	return []compile.Step{round}
}

// mirror extends a part of step number i to write the twins that are still to be read, except the late ones.
func (t *twinner) mirror(step compile.Step, i int, late []*compile.Buffer) []compile.Step {
	steps := []compile.Step{step}
	for result, v := range step.Writes() {
		last, needed := t.lastRead[v.Buffer]
		if !needed || last < i || slices.Contains(late, v.Buffer) || !computed(v.Buffer) && t.twins[v.Buffer] == nil {
			continue
		}
		from := unfolded(*v)
		to := from
		to.Buffer = t.twin(v.Buffer)
		if n, ok := step.(*kernel.Nest); ok && !n.Folds() {
			n.Out, n.Results = append(slices.Clip(n.Out), to), append(slices.Clip(n.Results), n.Results[result])
		} else {
			steps = append(steps, copyNest(step.Source(), to, from))
		}
	}
	return steps
}

// unfolded gives length 1 to the axes along which a Nest folds its output.
func unfolded(v compile.View) compile.View {
	v.Shape = slices.Clone(v.Shape)
	for axis, stride := range v.Strides {
		if stride == 0 {
			v.Shape[axis] = 1
		}
	}
	return v
}
