package graph

import "slices"

// gradients runs the step's gradient as a loop in the other direction. It takes
// the gradients of the loop's Stack and Final nodes, and returns those of the
// wanted values that the step reads from outside.
func (l *Loop) gradients(given []contribution, wanted func(Value) bool) map[Value]Value {
	g := l.graph
	back := g.Scan(l.Steps)
	back.Backward = !l.Backward
	l.adjoint = newAdjoint(l, back)

	var outputs, seeds, reached []Value
	finals := map[Value]Value{}
	for _, c := range given {
		x := c.from.Attr.(Value)
		if reached = append(reached, x); c.from.Op == OpFinal {
			finals[x] = c.grad
		} else {
			outputs, seeds = append(outputs, x), append(seeds, back.Step(c.grad))
		}
	}
	sources, adjoints := l.sources(reached, wanted), map[Value]Value{}
	for _, state := range sources {
		if state.Loop == l && state.Op == OpCarry {
			adjoints[state] = back.Carry(orZeros(finals[state], state))
			outputs, seeds = append(outputs, l.next[state]), append(seeds, adjoints[state])
		}
	}

	// The gradient's step ends with the first result taken, so take them last.
	type result struct {
		of   Value
		take func() Value
	}
	var results []result
	for i, grad := range backward(outputs, seeds, sources, l) {
		switch x := sources[i]; {
		case adjoints[x] != nil:
			back.Next(adjoints[x], orZeros(grad, x))
			results = append(results, result{x.In[0], func() Value { return back.Final(adjoints[x]) }})
		case grad == nil:
		case x.Loop == l:
			results = append(results, result{x.In[0], func() Value { return back.Stack(grad) }})
		default:
			results = append(results, result{x, back.total(grad)})
		}
	}
	l.adjoint = nil
	back.end()
	grads := map[Value]Value{}
	for _, r := range results {
		grads[r.of] = Total(grads[r.of], r.take())
	}
	return grads
}

func orZeros(grad, x Value) Value {
	if grad == nil {
		return x.graph.Zeros(x.Shape...)
	}
	return grad
}

// sources lists the states, and the wanted sequences and outside values, that
// gradients of these values reach on this step or an earlier one.
func (l *Loop) sources(values []Value, wanted func(Value) bool) []Value {
	var sources []Value
	for _, x := range ancestors(values, func(n Value) []Value {
		switch {
		case n.Loop != l || n.Op == OpStep:
			return nil
		case n.Op == OpCarry:
			return []Value{l.next[n]}
		}
		return n.differentiableInputs()
	}) {
		if x.Op == OpCarry || x.Op == OpStep && wanted(x.In[0]) || x.Loop == nil && wanted(x) {
			sources = append(sources, x)
		}
	}
	return sources
}

// total prepares the sum of x over all steps. A weight's gradient becomes one
// product after the loop; anything else is added up in a state.
func (l *Loop) total(x Value) (take func() Value) {
	g := l.graph
	switch {
	case x.Loop == nil:
		return func() Value { return x.Scale(float64(l.Steps)) }
	case x.Op == OpTranspose || x.Op == OpReshape:
		inner := l.total(x.In[0])
		return func() Value { return g.node(x.Op, x.Shape, x.Attr, inner()) }
	case x.Op == OpMap && x.Attr == FnAdd && slices.ContainsFunc(x.In, holdsProduct):
		a, b := l.total(x.In[0]), l.total(x.In[1])
		return func() Value { return a().Add(b()) }
	case x.Op == OpMatMul && x.In[0].Shape.Size()+x.In[1].Shape.Size() <= keptPerResult*x.Shape.Size():
		a, b := x.In[0].T(), x.In[1]
		return func() Value {
			defer g.resume(x)()
			return MatMul(l.allRows(a).T(), l.allRows(b))
		}
	}
	defer g.Exact()()
	defer g.Promptly()() // so that it joins the kernel that makes x
	sum := l.Carry(g.Zeros(x.Shape...))
	l.Next(sum, sum.Add(x))
	return func() Value { return l.Final(sum) }
}

// keptPerResult bounds the operands kept for a product after the loop. Where
// they are much larger than the result, a product per step is cheaper.
const keptPerResult = 2

func holdsProduct(x Value) bool {
	if x.Op == OpTranspose || x.Op == OpReshape || x.Op == OpMap && x.Attr == FnAdd {
		return slices.ContainsFunc(x.In, holdsProduct)
	}
	return x.Op == OpMatMul
}

// allRows puts the rows of a matrix, or of a batch of them, from all steps together.
func (l *Loop) allRows(x Value) Value {
	if len(x.Shape) == 2 {
		return l.Stack(x).Reshape(-1, x.Dim(1))
	}
	return l.Stack(x).Swap(0, 1).Reshape(x.Dim(0), -1, x.Dim(2))
}
