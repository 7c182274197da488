package compile

import (
	"math"
	"slices"
)

// Limits on a fused kernel, which keep it within registers and argument lists.
const (
	maxViews = 20
	maxTerms = 120
)

func (m *Map) fits() bool { return len(m.In)+len(m.Out) <= maxViews && len(m.Terms) <= maxTerms }

// add returns a term, adding it unless it is there.
func (m *Map) add(term Term) int {
	if i := slices.IndexFunc(m.Terms, term.same); i >= 0 {
		return i
	}
	m.Terms = append(m.Terms, term)
	return len(m.Terms) - 1
}

func (t Term) same(u Term) bool {
	return t.Kind == u.Kind && t.Input == u.Input && t.Fn == u.Fn && slices.Equal(t.Args, u.Args) &&
		math.Float32bits(t.Value) == math.Float32bits(u.Value)
}

// load returns the term that reads a view, adding it unless it is there.
func (m *Map) load(v View) int {
	if v.Buffer.Kind == Constant && v.Buffer.Size == 1 {
		return m.add(Term{Kind: Literal, Value: v.Buffer.Data[0]})
	}
	if i := slices.IndexFunc(m.Terms, func(t Term) bool { return t.Kind == Load && m.In[t.Input].Same(v) }); i >= 0 {
		return i
	}
	m.In = append(m.In, v)
	return m.add(Term{Kind: Load, Input: len(m.In) - 1})
}

// include appends another Map's formula and stores. Its loads of what m already
// stores become uses of those terms.
func (m *Map) include(other *Map) {
	moved := make([]int, len(other.Terms))
	for i, term := range other.Terms {
		if term.Kind != Load {
			term.Args = slices.Clone(term.Args)
			for k, arg := range term.Args {
				term.Args[k] = moved[arg]
			}
			moved[i] = m.add(term)
		} else if k := slices.IndexFunc(m.Out, other.In[term.Input].Same); k >= 0 {
			moved[i] = m.Results[k]
		} else {
			moved[i] = m.load(other.In[term.Input])
		}
	}
	m.Out = append(m.Out, other.Out...)
	for _, result := range other.Results {
		m.Results = append(m.Results, moved[result])
	}
}

// IsCopy reports whether m only copies In[0] to Out[0].
func (m *Map) IsCopy() bool {
	return len(m.Terms) == 1 && len(m.Out) == 1 && m.Terms[0].Kind == Load
}

// asFormula returns a Map as it is, a Reduce as a Map whose one store stands for the fold, and else nil.
func asFormula(step Step) *Map {
	switch s := step.(type) {
	case *Map:
		return s
	case *Reduce:
		out := []View{s.Out.broadcast(s.Shape)}
		return &Map{Origin: s.Origin, Shape: s.Shape, In: s.In, Out: out, Terms: s.Terms, Results: []int{s.Result}}
	}
	return nil
}

// with returns the Reduce of another formula, whose axes are r's or are cut from them.
func (r *Reduce) with(m *Map) *Reduce {
	axis := func(old int) (cut int) {
		for m.Shape[:cut].Size() < r.Shape[:old].Size() {
			cut++
		}
		return cut
	}
	other := &Reduce{r.Origin, r.ReduceSpec, m.Shape, m.In, m.Terms, m.Results[0], r.Out}
	other.First, other.End = axis(r.First), axis(r.End)
	other.Out, _ = r.Out.Reshaped(slices.Concat(m.Shape[:other.First], slices.Repeat([]int{1}, other.End-other.First), m.Shape[other.End:])...)
	return other
}

// collapse gives a pointwise step the fewest axes that express it.
func collapse(step Step) {
	switch s := step.(type) {
	case *Map:
		s.Shape = Collapse(Views(s)...)
	case *Reduce:
		shape := s.Shape
		views := append(s.Reads(), &View{Shape: shape, Strides: rowMajor(shape)})
		outer, inner := mergedAxes(views, 0, s.First), mergedAxes(views, s.End, len(shape))
		folded := mergedAxes(views, s.First, s.End)
		s.Shape, s.First, s.End = slices.Concat(outer, folded, inner), len(outer), len(outer)+len(folded)
		for _, v := range views {
			*v, _ = v.Reshaped(s.Shape...)
		}
		s.Out, _ = s.Out.Reshaped(slices.Concat(outer, slices.Repeat([]int{1}, len(folded)), inner)...)
	}
}
