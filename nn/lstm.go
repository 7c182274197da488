package nn

import "github.com/syrinx-tts/syrinx/graph"

// LSTMCell is one step of an LSTM. The input's share of the gates is a method of
// its own, so that it can be one product over all steps where the input is known.
type LSTMCell struct {
	InputWeight  *Param `param:"weight_ih"` // [4*width, in], for the gates i, f, g and o
	HiddenWeight *Param `param:"weight_hh"` // [4*width, width]
	InputBias    *Param `param:"bias_ih"`
	HiddenBias   *Param `param:"bias_hh"`
}

// NewLSTMCell returns a cell with PyTorch's initial values.
func NewLSTMCell(in, width int) *LSTMCell {
	init := FanIn(width)
	return &LSTMCell{
		NewParam(init, 4*width, in), NewParam(init, 4*width, width), NewParam(init, 4*width), NewParam(init, 4*width),
	}
}

// Width returns the width of the states.
func (c *LSTMCell) Width() int { return c.HiddenWeight.Shape[1] }

// Gates maps the input [..., in], or its first columns, to [..., 4*width].
func (c *LSTMCell) Gates(x graph.Value) graph.Value {
	g := x.Graph()
	defer g.Scope(c.InputWeight.Layer())()
	bias := c.InputBias.Value(g).Add(c.HiddenBias.Value(g))
	return graph.MatMul(x, c.InputWeight.Value(g).Slice(1, 0, x.Dim(-1)).T()).Add(bias)
}

// Step returns the states [batch, width] that follow hidden and cell.
func (c *LSTMCell) Step(gates, hidden, cell graph.Value) (nextHidden, nextCell graph.Value) {
	g := gates.Graph()
	defer g.Scope(c.InputWeight.Layer())()
	return advance(graph.MatMul(hidden, c.HiddenWeight.Value(g).T()).Add(gates), cell)
}

// StepJoined is Step for an input whose last columns are a state too, which Gates did not have.
// Joined is those columns and then the hidden state, so that one product serves both.
func (c *LSTMCell) StepJoined(gates, joined, cell graph.Value) (nextHidden, nextCell graph.Value) {
	g, in := gates.Graph(), c.InputWeight.Shape[1]
	defer g.Scope(c.InputWeight.Layer())()
	weight := graph.Concat(1, c.InputWeight.Value(g).Slice(1, in+c.Width()-joined.Dim(1), in), c.HiddenWeight.Value(g))
	return advance(graph.MatMul(joined, weight.T()).Add(gates), cell)
}

// advance returns the next states, given the whole of the gates.
func advance(gates, cell graph.Value) (nextHidden, nextCell graph.Value) {
	g, gate := gates.Graph(), gates.Split(1, 4)
	end := g.Exact()
	nextCell = gate[1].Sigmoid().Mul(cell).Add(gate[0].Sigmoid().Mul(gate[2].Tanh()))
	end()
	return gate[3].Sigmoid().Mul(nextCell.Tanh()), nextCell
}

// BiLSTM maps [batch, time, in] to [batch, time, 2*width], the forward half first.
type BiLSTM struct {
	InputWeight         *Param `param:"weight_ih_l0"`
	HiddenWeight        *Param `param:"weight_hh_l0"`
	InputBias           *Param `param:"bias_ih_l0"`
	HiddenBias          *Param `param:"bias_hh_l0"`
	ReverseInputWeight  *Param `param:"weight_ih_l0_reverse"`
	ReverseHiddenWeight *Param `param:"weight_hh_l0_reverse"`
	ReverseInputBias    *Param `param:"bias_ih_l0_reverse"`
	ReverseHiddenBias   *Param `param:"bias_hh_l0_reverse"`
}

// NewBiLSTM returns a layer with PyTorch's initial values.
func NewBiLSTM(in, width int) *BiLSTM {
	a, b := NewLSTMCell(in, width), NewLSTMCell(in, width)
	return &BiLSTM{
		a.InputWeight, a.HiddenWeight, a.InputBias, a.HiddenBias,
		b.InputWeight, b.HiddenWeight, b.InputBias, b.HiddenBias,
	}
}

// Forward runs over the positions where mask [batch, time, 1] is 1, which must
// come first, and gives zeros for the others.
func (l *BiLSTM) Forward(x, mask graph.Value) graph.Value {
	g, steps := x.Graph(), x.Dim(1)
	x, mask = x.Swap(0, 1), mask.Swap(0, 1)
	forward := LSTMCell{l.InputWeight, l.HiddenWeight, l.InputBias, l.HiddenBias}
	reverse := LSTMCell{l.ReverseInputWeight, l.ReverseHiddenWeight, l.ReverseInputBias, l.ReverseHiddenBias}
	return graph.Concat(2,
		forward.scan(g.Scan(steps), x, mask).Swap(0, 1),
		reverse.scan(g.ScanBackward(steps), x, mask).Swap(0, 1))
}

// scan maps [time, batch, in] to [time, batch, width].
func (c *LSTMCell) scan(loop *graph.Loop, x, mask graph.Value) graph.Value {
	g := x.Graph()
	defer g.Scope(c.InputWeight.Layer())()
	gates, zeros, real := loop.Step(c.Gates(x)), g.Zeros(x.Dim(1), c.Width()), loop.Step(mask)
	hidden := loop.Carry(zeros)
	end := g.Exact()
	cell := loop.Carry(zeros)
	end()
	nextHidden, nextCell := c.Step(gates, hidden, cell)
	nextHidden = nextHidden.Masked(real)
	loop.Next(hidden, nextHidden)
	defer g.Exact()()
	loop.Next(cell, nextCell.Masked(real))
	return loop.Stack(nextHidden)
}

// Forward runs the cell over x [batch, time, in], giving [batch, time, width].
// The mask is as in BiLSTM.Forward.
func (c *LSTMCell) Forward(x, mask graph.Value) graph.Value {
	return c.scan(x.Graph().Scan(x.Dim(1)), x.Swap(0, 1), mask.Swap(0, 1)).Swap(0, 1)
}
