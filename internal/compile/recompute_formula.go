package compile

import (
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
)

// withFormula returns a step like a Map or a sum that computes a formula's one output where that loads
// it, or else nil. A maximum must see the stored values, because its gradient looks for it among them.
func withFormula(step Step, formula *Map) Step {
	m := asFormula(step)
	reduce, isReduce := step.(*Reduce)
	if m == nil || m.commit || isReduce && reduce.Fn != graph.FnAdd {
		return nil
	}
	if m = m.after(formula); m == nil || !m.fits() || !m.overwritesOnlyInPlace() {
		return nil
	}
	if step = m; isReduce {
		step = reduce.with(m)
	}
	collapse(step)
	return step
}

// after returns m with a formula in place of all loads of its one output, or nil if strides cannot express that.
func (m *Map) after(formula *Map) *Map {
	if formula = formula.inStoredOrder(); formula == nil {
		return nil
	}
	isResult := func(v View) bool { return v.Buffer == formula.Out[0].Buffer }
	for i := range m.In {
		if isResult(m.In[i]) {
			m = m.reshaped(m.In[i].axesWithin(formula.Shape))
		}
	}
	merged := &Map{Origin: m.Origin, Shape: m.Shape}
	for _, v := range m.In {
		if isResult(v) {
			seen := formula.through(v)
			if seen == nil {
				return nil
			}
			merged.include(seen)
		}
	}
	inlined := len(merged.Out)
	merged.include(m)
	return merged.part(indices(merged.Out)[inlined:], nil)
}

// inStoredOrder returns the same work over the fewest axes, in which the one output is a row-major
// tensor. It returns nil if the output is only part of a buffer.
func (m *Map) inStoredOrder() *Map {
	order, strides := indices(m.Shape), m.Out[0].Strides
	slices.SortStableFunc(order, func(a, b int) int { return strides[b] - strides[a] })
	sorted := m.viewed(func(v View) View { return v.Transposed(order...) })
	if !sorted.Out[0].whole() {
		return nil
	}
	collapse(sorted)
	return sorted
}

// through returns the Map that computes just what a view sees of m's row-major output, or nil.
func (m *Map) through(window View) *Map {
	start, steps, ok := window.within(m.Shape)
	if !ok || window.distinct() < window.Shape.Size() || window.Shape.Size() > m.Shape.Size() {
		return nil // repeats would be computed many times
	}
	return m.viewed(func(v View) View {
		seen := View{Buffer: v.Buffer, Offset: v.Offset + dot(start, v.Strides), PerStep: v.PerStep, Shape: window.Shape}
		for _, step := range steps {
			seen.Strides = append(seen.Strides, dot(step, v.Strides))
		}
		return seen
	})
}

// reshaped returns the same work in a shape whose axes are cut from m's.
func (m *Map) reshaped(shape graph.Shape) *Map {
	return m.viewed(func(v View) View {
		v, _ = v.Reshaped(shape...)
		return v
	})
}

// viewed returns m's formula over other views, which all have one shape.
func (m *Map) viewed(other func(View) View) *Map {
	copied := *m
	copied.In, copied.Out = slices.Clone(m.In), slices.Clone(m.Out)
	for _, v := range Views(&copied) {
		*v = other(*v)
	}
	copied.Shape = copied.Out[0].Shape
	return &copied
}

// overwritesOnlyInPlace reports whether each store to a buffer that m reads goes where the load was.
func (m *Map) overwritesOnlyInPlace() bool {
	return !slices.ContainsFunc(m.In, func(in View) bool {
		return slices.ContainsFunc(m.Out, func(out View) bool { return out.Buffer == in.Buffer && !out.Same(in) })
	})
}

// part returns as much of a Map as some of its outputs need, if it may load those that are stored.
func (m *Map) part(outputs, stored []int) *Map {
	part, moved := &Map{Origin: m.Origin, Shape: m.Shape}, map[int]int{}
	var take func(i int) int
	take = func(i int) int {
		if _, ok := moved[i]; ok {
			return moved[i]
		}
		term := m.Terms[i]
		if term.Kind == Load {
			moved[i] = part.load(m.In[term.Input])
		} else if k := slices.IndexFunc(stored, func(k int) bool { return m.Results[k] == i }); k >= 0 && term.Kind == Apply {
			moved[i] = part.load(m.Out[stored[k]])
		} else {
			term.Args = slices.Clone(term.Args)
			for k, arg := range term.Args {
				term.Args[k] = take(arg)
			}
			moved[i] = part.add(term)
		}
		return moved[i]
	}
	for _, k := range outputs {
		part.Out, part.Results = append(part.Out, m.Out[k]), append(part.Results, take(m.Results[k]))
	}
	return part
}
