package compile_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/conformance"
	"github.com/syrinx-tts/syrinx/internal/backend/cpu"
	"github.com/syrinx-tts/syrinx/internal/backend/ref"
	"github.com/syrinx-tts/syrinx/internal/collective"
)

// A network is a random tangle of values of one shape, deep enough that its gradient is far from them.
type network struct {
	random *rand.Rand
	noise  graph.Random
	values []graph.Value
}

// pick prefers recent values, which makes long chains.
func (n *network) pick() graph.Value {
	return n.values[len(n.values)-1-n.random.IntN(1+n.random.IntN(len(n.values)))]
}

// grow adds up to so many smooth functions of the values.
func (n *network) grow(most int) {
	for range 1 + n.random.IntN(most) {
		a, b, axis := n.pick(), n.pick(), n.random.IntN(3)
		length := a.Dim(axis)
		cut := 1 + n.random.IntN(length-1)
		layers := []func() graph.Value{
			func() graph.Value { return graph.Average(a, b) },
			func() graph.Value { return a.Tanh().Mul(b) },
			func() graph.Value { return a.Sigmoid().Sub(b.Transpose(n.random.Perm(3)...).Reshape(a.Shape...)) },
			func() graph.Value { return a.Reverse(axis).Plus(0.1) },
			func() graph.Value { return a.Softmax(axis).Add(b) },
			func() graph.Value { return a.Mean(1).Mul(b.Mean(2)).Tanh() },
			func() graph.Value { return graph.MatMul(a.Slice(2, 0, 1), b.Slice(1, 0, 1)).Add(a.Mean(1)).Tanh() },
			func() graph.Value { return a.Tanh().PadReflect(axis, cut, cut).Slice(axis, 1, 1+length).Mul(b) },
			func() graph.Value { return n.noise.Fork(fmt.Sprint(len(n.values))).Dropout(a, 0.3).Tanh() },
			func() graph.Value {
				halves := graph.Concat(axis, a, b).Plus(0.2).Split(axis, 2)
				return halves[0].Tanh().Mul(halves[1].Sigmoid())
			},
		}
		n.values = append(n.values, layers[n.random.IntN(len(layers))]())
	}
}

// scan adds the results of a loop with two states.
func (n *network) scan() {
	g := n.pick().Graph()
	loop := g.Scan(2)
	a, b := loop.Carry(n.pick()), loop.Carry(n.pick())
	step := network{n.random, n.noise.At(loop.Step(g.Iota(loop.Steps))), []graph.Value{n.pick(), a, b}}
	step.grow(16)
	loop.Next(a, step.pick())
	loop.Next(b, step.pick())
	n.values = append(n.values, loop.Stack(step.pick()).Mean(0).Reshape(a.Shape...), loop.Final(a))
}

// train adds a phase that changes the variables by their gradients and by other values, old and new.
func (n *network) train(variables []*graph.Variable) {
	g := n.noise.Keys.Graph()
	var weights []graph.Value
	for _, v := range variables {
		weights = append(weights, g.Read(v))
	}
	n.values = append(n.values, weights...)
	n.grow(16)
	n.scan()
	n.grow(8)
	for i, grad := range graph.Grad(n.pick().Mul(n.pick()).Mean(1).SumAll(), weights...) {
		g.Assign(variables[i], graph.Total(weights[i], grad, n.pick()).Scale(0.5).Tanh())
	}
}

// guard fills the room past a variable's end, where a device may read and must not write.
const guard = 777

// trained runs two phases of a random network, and returns an output and the variables.
func trained(t *testing.T, device graph.Device, seed uint64) [][]float32 {
	defer device.Close()
	g, random := graph.New(), rand.New(rand.NewPCG(seed, 1))
	shape := graph.Shape{2, 2 + random.IntN(7), 2 + random.IntN(18)}
	var variables []*graph.Variable
	for range 3 {
		v := &graph.Variable{Name: "v", Shape: shape, Data: slices.Repeat([]float32{guard}, 512)[:shape.Size()]}
		for i := range v.Data {
			v.Data[i] = 2*random.Float32() - 1
		}
		variables = append(variables, v)
	}
	n := network{random: random, noise: graph.Random{Keys: g.Input("keys", 2)}}
	n.train(variables)
	n.train(variables)
	program, err := device.Compile(g, n.pick().Add(g.Read(variables[0])))
	if err != nil {
		t.Fatal(err)
	}
	results, err := program.Run(map[string][]float32{"keys": {1, 2}})
	if err := errors.Join(err, device.Pull(variables...)); err != nil {
		t.Fatal(err)
	}
	for _, v := range variables {
		if slices.ContainsFunc(v.Data[len(v.Data):cap(v.Data)], func(x float32) bool { return x != guard }) {
			t.Errorf("seed %d writes past a variable of shape %v", seed, shape)
		}
		results = append(results, v.Data)
	}
	return results
}

func TestPassesKeepTheMeaningOfRandomTrainingSteps(t *testing.T) {
	inPlace := cpu.Options{Threads: 1, Borrow: func(*graph.Variable) bool { return true }}
	for seed := range uint64(60) {
		want := trained(t, ref.New(collective.Solo()), seed)
		for i, got := range trained(t, cpu.New(inPlace), seed) {
			conformance.Compare(t, fmt.Sprint("seed ", seed, ", result ", i), got, want[i], conformance.Float32)
		}
	}
}
