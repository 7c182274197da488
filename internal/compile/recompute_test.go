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
	"github.com/syrinx-tts/syrinx/internal/compile"
)

// keptPerLayer returns how many tensors of a shape the arena grows by, for each layer of a network and its gradient.
func keptPerLayer(t *testing.T, size int, gradient func(layers int) graph.Value) float64 {
	bytes := func(layers int) int {
		x := gradient(layers)
		return compile.Arrange(lower(t, x.Graph(), x), func(b *compile.Buffer) int { return 4 * b.Size }).Bytes
	}
	return float64(bytes(120)-bytes(20)) / 100 / float64(4*size)
}

func TestALayerKeepsOnlyItsProductsOperands(t *testing.T) {
	const rows, width = 1000, 64
	kept := keptPerLayer(t, rows*width, func(layers int) graph.Value {
		g := graph.New()
		x, weight, gain := g.Input("x", rows, width), g.Input("weight", width, width), g.Input("gain", width)
		for i := range layers {
			random := graph.Random{Keys: g.Input("keys", rows)}.At(g.Scalar(float64(i)))
			x = random.Dropout(graph.MatMul(x, weight).Plus(1).Mul(gain).Tanh(), 0.5)
		}
		grads := graph.Grad(x.SumAll(), weight, gain)
		return grads[0].Add(grads[1])
	})
	if kept > 2.1 {
		t.Errorf("each layer keeps %.2f tensors; want the product's operand and its result", kept)
	}
}

func TestAScanKeepsNoMaskAndNoWideFeatures(t *testing.T) {
	const rows, narrow, wide = 100, 8, 256
	kept := keptPerLayer(t, rows*narrow, func(steps int) graph.Value {
		g := graph.New()
		up, down, loop := g.Input("up", narrow, wide), g.Input("down", wide, narrow), g.Scan(steps)
		first := g.Input("first", rows, narrow)
		h, random := loop.Carry(first), graph.Random{Keys: loop.Step(g.Input("keys", steps, rows))}
		loop.Next(h, graph.MatMul(random.Dropout(graph.MatMul(h, up).Tanh(), 0.5), down))
		return graph.Grad(loop.Final(h).SumAll(), first)[0]
	})
	if kept > 1.2 {
		t.Errorf("each step keeps %.2f times its state; want the state alone", kept)
	}
}

func TestMapsFuseAcrossViews(t *testing.T) {
	g := graph.New()
	x, y := g.Input("x", 2, 50, 16), g.Input("y", 2, 50, 16)
	halves := x.Add(y).Split(2, 2)
	expectSteps(t, lower(t, g, halves[0].Tanh().Mul(halves[1].Sigmoid())).Steps, "Map")

	weight := g.Input("weight", 4, 48).Mul(g.Input("scale", 4, 1)).Reshape(4, 16, 3)
	plan, err := compile.Lower(g, []graph.Value{graph.Conv1D(x, weight, nil, graph.ConvSpec{})}, compile.Options{WeightOrder: []int{0, 2, 1}})
	if err != nil {
		t.Fatal(err)
	}
	expectSteps(t, plan.Steps, "Map Conv")
}

func TestADistanceIsNotStored(t *testing.T) {
	g := graph.New()
	x := g.Input("x", 2, 50, 16)
	loss := x.Sub(g.Input("y", 2, 50, 16)).Abs().SumAll()
	expectSteps(t, lower(t, g, loss, graph.Grad(loss, x)[0]).Steps, "Reduce Map")
}

func TestAMaximumSeesStoredValues(t *testing.T) {
	g := graph.New()
	x := g.Input("x", 50, 16)
	largest := x.Scale(3).Plus(1).Largest(1)
	plan := lower(t, g, graph.Grad(largest.SumAll(), x)...)
	if first, ok := plan.Steps[0].(*compile.Map); !ok || len(first.Out) != 1 {
		t.Errorf("the first step is %+v; want a Map that stores the candidates", plan.Steps[0])
	}
}

// randomView reshapes, transposes, reverses and slices x.
func randomView(random *rand.Rand, x graph.Value) graph.Value {
	for range 1 + random.IntN(4) {
		switch axis := random.IntN(len(x.Shape)); random.IntN(4) {
		case 0:
			var shape []int
			for left := x.Shape.Size(); left > 1 || shape == nil; {
				if n := 1 + random.IntN(left); left%n == 0 {
					shape, left = append(shape, n), left/n
				}
			}
			x = x.Reshape(shape...)
		case 1:
			x = x.Transpose(random.Perm(len(x.Shape))...)
		case 2:
			x = x.Reverse(axis)
		default:
			start := random.IntN(x.Dim(axis))
			x = x.Slice(axis, start, start+1+random.IntN(x.Dim(axis)-start))
		}
	}
	return x
}

func TestFormulasKeepTheirMeaningThroughAnyView(t *testing.T) {
	device := cpu.New(cpu.Options{Threads: 1})
	defer device.Close()
	for seed := range uint64(150) {
		c := conformance.Case{Name: fmt.Sprint("views/", seed), In: []graph.Shape{{4, 6, 8}, {6, 1}, {8, 6, 4}}}
		c.Op = func(in []graph.Value) graph.Value {
			random := rand.New(rand.NewPCG(seed, 0))
			x := in[0].Mul(in[1]).Add(in[2].Transpose(2, 1, 0))
			summed, mapped := randomView(random, x), randomView(random, randomView(random, x).Plus(1))
			return graph.Concat(0, summed.Sum(random.IntN(len(summed.Shape))).Reshape(-1), mapped.Tanh().Reshape(-1))
		}
		t.Run(c.Name, func(t *testing.T) { conformance.Check(t, device, c, conformance.Float32) })
	}
}

// update runs a random graph on variables, which it changes by their gradients and by each other, and returns them.
func update(t *testing.T, device graph.Device, seed int) (results [][]float32) {
	c, g, random := conformance.RandomCase(seed), graph.New(), rand.New(rand.NewPCG(uint64(seed), 1))
	var variables []*graph.Variable
	var scaled []graph.Value
	for _, shape := range c.In {
		v := graph.NewVariable("v", shape...)
		for i := range v.Data {
			v.Data[i] = random.Float32() - 0.5
		}
		variables, scaled = append(variables, v), append(scaled, g.Read(v).Scale(0.5))
	}
	for i, grad := range graph.Grad(c.Op(scaled).Tanh().SumAll(), scaled...) {
		other := scaled[random.IntN(len(scaled))]
		other = []graph.Value{other, other.T(), other.Reverse(0)}[random.IntN(3)]
		g.Assign(variables[i], graph.Total(g.Read(variables[i]), grad, other).Tanh())
	}
	program, err := device.Compile(g, scaled[0].Add(g.Read(variables[1])))
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	outputs, err := program.Run(nil)
	if err := errors.Join(err, device.Pull(variables...)); err != nil {
		t.Fatal(err)
	}
	return [][]float32{outputs[0], variables[0].Data, variables[1].Data, variables[2].Data}
}

func TestNoFormulaReadsAVariableTooLate(t *testing.T) {
	device := cpu.New(cpu.Options{Threads: 1})
	defer device.Close()
	for seed := range 100 {
		want := update(t, ref.New(collective.Solo()), seed)
		for i, got := range update(t, device, seed) {
			conformance.Compare(t, fmt.Sprint("seed ", seed, ", result ", i), got, want[i], conformance.Float32)
		}
	}
}

func TestAnUpdateDoesNotReadItsVariableTransposed(t *testing.T) {
	g, v := graph.New(), graph.NewVariable("v", 9, 9)
	g.Assign(v, g.Read(v).Scale(2).T().Plus(1))
	expectSteps(t, lower(t, g).Steps, "Map Map")
}

// A product hands its result to the gate through the cache, so keeping it instead would save nothing.
func TestGatesAreComputedOnce(t *testing.T) {
	const layers = 20
	g := graph.New()
	x, weight := g.Input("x", 100, 8), g.Input("weight", 8, 16)
	for range layers {
		halves := graph.MatMul(x, weight).Split(1, 2)
		x = halves[0].Tanh().Mul(halves[1].Sigmoid())
	}
	count := 0
	for _, step := range lower(t, g, graph.Grad(graph.MatMul(x, weight).SumAll(), weight)...).Steps {
		if m, ok := step.(*compile.Map); ok && slices.ContainsFunc(m.Terms, func(t compile.Term) bool { return t.Fn == graph.FnTanh }) {
			count++
		}
	}
	if count > layers+4 { // the last layers' gradients are near enough to be worth it
		t.Errorf("%d layers take %d passes with a tanh", layers, count)
	}
}
