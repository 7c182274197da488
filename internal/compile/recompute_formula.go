package compile

import (
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
)

// after returns m with a formula in place of all loads of its output, or nil if that cannot be. Either may be nil.
func (m *Map) after(formula *Map) *Map {
	if m == nil || formula == nil {
		return nil
	}
	merged := &Map{Origin: m.Origin, Shape: m.Shape}
	merged.Include(formula)
	merged.Include(m)
	merged.Out, merged.Results = merged.Out[1:], merged.Results[1:]
	stillLoads := slices.ContainsFunc(merged.In, func(v View) bool { return v.Buffer == formula.Out[0].Buffer })
	if stillLoads || len(merged.In)+len(merged.Out) > maxViews || len(merged.Terms) > maxTerms {
		return nil
	}
	return merged
}

// reshaped returns the same work in another shape, or nil if strides cannot express it.
func (m *Map) reshaped(shape graph.Shape) *Map {
	other := *m
	other.Shape, other.In, other.Out = shape, slices.Clone(m.In), slices.Clone(m.Out)
	ok := shape.Size() == m.Shape.Size()
	for _, v := range Views(&other) {
		if ok {
			*v, ok = v.Reshaped(shape...)
		}
	}
	if !ok {
		return nil
	}
	return &other
}

// keeping returns the part of a Map that some of its outputs need.
func (m *Map) keeping(outputs ...int) *Map {
	part, moved := &Map{Origin: m.Origin, Shape: m.Shape}, map[int]int{}
	var take func(i int) int
	take = func(i int) int {
		if _, ok := moved[i]; ok {
			return moved[i]
		}
		term := m.Terms[i]
		if term.Kind == Load {
			moved[i] = part.load(m.In[term.Input])
			return moved[i]
		}
		term.Args = slices.Clone(term.Args)
		for k, arg := range term.Args {
			term.Args[k] = take(arg)
		}
		moved[i] = part.add(term)
		return moved[i]
	}
	for _, k := range outputs {
		part.Out, part.Results = append(part.Out, m.Out[k]), append(part.Results, take(m.Results[k]))
	}
	return part
}
