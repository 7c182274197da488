package graph

import "slices"

// Loop runs a step over time. The step is whatever is computed from its Step
// and Carry values; all else that it uses is computed once, outside.
//
//	loop := g.Scan(steps)
//	h := loop.Carry(g.Zeros(batch, width))
//	next := MatMul(h, weight).Add(loop.Step(inputs)).Tanh()
//	loop.Next(h, next)
//	outputs := loop.Stack(next)
//
// The first Stack or Final ends the step. Loops do not nest.
type Loop struct {
	Steps    int
	Backward bool // from the last step to the first

	graph   *Graph
	body    []Value
	next    map[Value]Value
	steps   map[Value]Value
	node    Value    // set once the step has ended
	adjoint *adjoint // set while the gradient's step is being built
}

// Scan starts a loop from step 0 up.
func (g *Graph) Scan(steps int) *Loop {
	return &Loop{Steps: steps, graph: g, next: map[Value]Value{}, steps: map[Value]Value{}}
}

// ScanBackward starts a loop from the last step down. Step and Stack still
// index by step.
func (g *Graph) ScanBackward(steps int) *Loop {
	l := g.Scan(steps)
	l.Backward = true
	return l
}

// Step returns the current step's part of a sequence [steps, ...].
func (l *Loop) Step(sequence Value) Value {
	if sequence.Dim(0) != l.Steps || l.graph.err != nil {
		return l.graph.Fail("a scan of %d steps cannot step through shape %v", l.Steps, sequence.Shape)
	}
	if l.steps[sequence] == nil {
		l.steps[sequence] = l.placeholder(OpStep, sequence.Shape[1:], sequence)
	}
	return l.steps[sequence]
}

// Carry returns a state: first on the first step, then what Next gave it.
func (l *Loop) Carry(first Value) Value {
	state := l.placeholder(OpCarry, first.Shape, first)
	l.next[state] = state
	return state
}

func (l *Loop) placeholder(op Op, shape Shape, from Value) Value {
	if from.Loop != nil || l.node != nil {
		return l.graph.Fail("a scan's %v must come from outside any scan, before its step ends", op)
	}
	return l.graph.add(&Node{Op: op, In: []Value{from}, Shape: shape, Loop: l})
}

// Next sets the value that a state has on the following step.
func (l *Loop) Next(state, value Value) {
	if l.next[state] == nil || !slices.Equal(state.Shape, value.Shape) {
		l.graph.Fail("a scan's state of shape %v cannot take shape %v", state.Shape, value.Shape)
	}
	// Passing through a node of the step records a value from outside as its input.
	l.next[state] = l.graph.add(&Node{Op: OpReshape, In: []Value{l.own(value)}, Shape: value.Shape, Loop: l})
}

// Following returns what Next gave a state.
func (l *Loop) Following(state Value) Value { return l.next[state] }

// Stack returns a value of the step for all steps: [steps, ...].
func (l *Loop) Stack(x Value) Value {
	shape := slices.Concat(Shape{l.Steps}, x.Shape)
	switch {
	case l.own(x).Loop == nil:
		return x.Broadcast(shape...)
	case x.Op == OpStep:
		return x.In[0]
	case x.Op == OpReshape:
		return l.Stack(x.In[0]).Reshape(shape...)
	}
	return l.graph.node(OpStack, shape, x, l.end())
}

// Final returns a state's value after the last step.
func (l *Loop) Final(state Value) Value {
	if l.next[state] == nil {
		return l.graph.Fail("only a scan's own states have a final value")
	}
	return l.graph.node(OpFinal, state.Shape, state, l.end())
}

func (l *Loop) own(x Value) Value {
	if x.Loop != nil && x.Loop != l {
		return l.graph.Fail("a scan uses a value from the step of another; pass it through Stack")
	}
	return x
}

// end ends the step, and returns the node that runs the loop.
func (l *Loop) end() Value {
	if l.node == nil {
		var outside []Value
		for _, n := range l.body {
			for _, x := range n.In {
				if x.Loop == nil && !slices.Contains(outside, x) {
					outside = append(outside, x)
				}
			}
		}
		l.node = l.graph.add(&Node{Op: OpLoop, In: outside, Attr: l})
	}
	return l.node
}

// enter finds the loop, if any, in which an op on these inputs is computed.
func (g *Graph) enter(in []Value) ([]Value, *Loop) {
	var loop *Loop
	in = slices.Clone(in)
	for i, x := range in {
		if x.graph != g {
			g.Fail("a value from another graph is used")
		}
		if x.Loop != nil && x.Loop.adjoint != nil {
			x = x.Loop.adjoint.recall(x)
			in[i] = x
		}
		if x.Loop == nil {
			continue
		}
		if x.Loop.node != nil || loop != nil && loop != x.Loop {
			g.Fail("a value is used outside the step of its scan; pass it through Stack")
		}
		loop = x.Loop
	}
	return in, loop
}
