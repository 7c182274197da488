package graph

const (
	// thinProduct is the longest sum in a product that costs about as much as its result's trip through memory.
	thinProduct = 32
	// worthSaving is how many times smaller than a value its ingredients must be, to be kept in its place.
	worthSaving = 2
)

// adjoint is the loop that runs a step's gradient, while its own step is being built.
type adjoint struct {
	*Loop
	forward  *Loop
	recalled map[Value]Value
	kept     map[Value]int // keptFor's results
}

func newAdjoint(forward, back *Loop) *adjoint {
	a := &adjoint{back, forward, map[Value]Value{}, map[Value]int{}}
	// A maximum's gradient looks for it among its candidates, which another kernel might round otherwise.
	for _, n := range forward.body {
		if n.Op == OpReduce && n.Attr.(ReduceSpec).Fn == FnMax {
			candidates := n.In[0]
			for candidates.Op.IsView() {
				candidates = candidates.In[0]
			}
			a.kept[candidates] = candidates.Shape.Size()
		}
	}
	return a
}

// recall returns a value of the forward step as the gradient's step sees it: from a stack of all steps,
// or computed again where that keeps much less, as for a dropout mask or an attention's features.
func (a *adjoint) recall(x Value) Value {
	switch {
	case a.recalled[x] != nil:
	case !x.Op.IsView() && a.keptFor(x) == x.Shape.Size():
		a.recalled[x] = a.Step(a.forward.Stack(x))
	default:
		defer a.graph.resume(x)()
		a.recalled[x] = a.graph.node(x.Op, x.Shape, x.Attr, x.In...)
	}
	return a.recalled[x]
}

// keptFor returns the elements that each step stacks so that x can be recalled.
func (a *adjoint) keptFor(x Value) int {
	if x.Loop == nil {
		return 0
	}
	if kept, ok := a.kept[x]; ok {
		return kept
	}
	kept := x.Shape.Size()
	if x.Op.IsView() || x.Op == OpMap || x.Op == OpMatMul && x.In[0].Dim(-1) <= thinProduct {
		ingredients := 0
		for _, in := range x.In {
			ingredients += a.keptFor(in)
		}
		if x.Op.IsView() || worthSaving*ingredients <= kept {
			kept = ingredients
		}
	}
	a.kept[x] = kept
	return kept
}
