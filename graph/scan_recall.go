package graph

const (
	// thinProduct is the longest sum in a product that costs about as much as its result's trip through memory.
	thinProduct = 32
	// worthSaving is how many times smaller than a value its ingredients must be, to be kept in its place.
	worthSaving = 2
)

// recall returns a value of the step as the gradient's step sees it: from a stack of all steps, or
// computed again where that keeps much less, as for a dropout mask or an attention's features.
func (l *Loop) recall(x Value) Value {
	if !x.Op.IsView() && l.keptFor(x) == x.Shape.Size() {
		return l.adjoint.Step(l.Stack(x))
	}
	defer l.graph.resume(x)()
	return l.graph.node(x.Op, x.Shape, x.Attr, x.In...)
}

// keptFor returns the elements that each step stacks so that x can be recalled.
func (l *Loop) keptFor(x Value) int {
	if x.Loop == nil {
		return 0
	}
	if kept, ok := l.kept[x]; ok {
		return kept
	}
	kept := x.Shape.Size()
	if x.Op.IsView() || x.Op == OpMap || x.Op == OpMatMul && x.In[0].Dim(-1) <= thinProduct {
		ingredients := 0
		for _, in := range x.In {
			ingredients += l.keptFor(in)
		}
		if x.Op.IsView() || worthSaving*ingredients <= kept {
			kept = ingredients
		}
	}
	l.kept[x] = kept
	return kept
}
