package graph

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/syrinx-tts/syrinx/internal/safetensors"
)

// Variable is a tensor that stays on a device between runs: a weight, an
// optimiser's moment or a decoder's state.
type Variable struct {
	Name  string
	Shape Shape
	// Data is the host's copy. A device takes it when it first compiles a graph
	// that has the variable; from then on use Device.Push and Device.Pull, and
	// change its elements, never the slice.
	Data []float32
}

// NewVariable returns a variable full of zeros. Read reports an impossible shape.
func NewVariable(name string, shape ...int) *Variable {
	return &Variable{Name: name, Shape: shape, Data: safetensors.Zeros(max(Shape(shape).Size(), 0))}
}

// Input returns a tensor whose elements are handed to each run under this name.
func (g *Graph) Input(name string, shape ...int) Value {
	return g.node(OpInput, shape, name)
}

// Read returns the variable's value: what was last assigned, or else what it
// holds when the run starts.
func (g *Graph) Read(v *Variable) Value {
	if x := g.current[v]; x != nil {
		return x
	}
	if len(v.Data) != v.Shape.Size() {
		return g.Fail("variable %s has shape %v but %d elements", v.Name, v.Shape, len(v.Data))
	}
	return g.node(OpVariable, v.Shape, v)
}

// Assign makes x the variable's value, for later reads and after the run. No
// gradient passes through it.
func (g *Graph) Assign(v *Variable, x Value) {
	if !slices.Equal(v.Shape, x.Shape) || x.Loop != nil {
		g.Fail("variable %s takes a value of shape %v from outside any scan; got shape %v", v.Name, v.Shape, x.Shape)
	}
	if g.current[v] == nil {
		g.assigned = append(g.assigned, v)
	}
	g.current[v] = x.Detach()
}

// Assigned lists the variables that a run changes.
func (g *Graph) Assigned() []*Variable { return g.assigned }

// Const returns a tensor with the given elements, which must not change.
func (g *Graph) Const(data []float32, shape ...int) Value {
	if len(data) != Shape(shape).Size() {
		return g.Fail("a constant of shape %v has %d elements", shape, len(data))
	}
	return g.node(OpConst, shape, data)
}

// Scalar returns a constant without axes.
func (g *Graph) Scalar(value float64) Value { return g.Const([]float32{float32(value)}) }

// Zeros returns a constant that takes no memory.
func (g *Graph) Zeros(shape ...int) Value { return g.Scalar(0).Broadcast(shape...) }

// Iota returns the vector 0, 1, …, n-1.
func (g *Graph) Iota(n int) Value {
	data := make([]float32, max(n, 0))
	for i := range data {
		data[i] = float32(i)
	}
	return g.Const(data, n)
}

// uniformValue reports whether x is one constant repeated, and which.
func (x *Node) uniformValue() (float32, bool) {
	for x.Op.IsView() {
		x = x.In[0]
	}
	if x.Op != OpConst || x.Shape.Size() != 1 {
		return 0, false
	}
	return x.Attr.([]float32)[0], true
}

func (x *Node) isZero() bool {
	value, ok := x.uniformValue()
	return ok && value == 0
}

func appendBits(key []byte, data []float32) []byte {
	for _, value := range data {
		key = binary.LittleEndian.AppendUint32(key, math.Float32bits(value))
	}
	return key
}
