package compile_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/conformance"
	"github.com/syrinx-tts/syrinx/internal/backend/cpu"
	"github.com/syrinx-tts/syrinx/internal/compile"
)

func lower(t *testing.T, g *graph.Graph, outputs ...graph.Value) *compile.Plan {
	t.Helper()
	plan, err := compile.Lower(g, outputs, compile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func expectSteps(t *testing.T, steps []compile.Step, want string) {
	t.Helper()
	var kinds []string
	for _, step := range steps {
		kinds = append(kinds, strings.TrimPrefix(fmt.Sprintf("%T", step), "*compile."))
	}
	if got := strings.Join(kinds, " "); got != want {
		t.Errorf("the steps are %q, want %q", got, want)
	}
}

func TestGatedBlockFuses(t *testing.T) {
	g := graph.New()
	x, bias := g.Input("x", 2, 50, 8), g.Input("bias", 16)
	halves := graph.Conv1D(x, g.Input("weight", 16, 8, 1), bias, graph.ConvSpec{}).Split(2, 2)
	z := halves[0].Tanh().Mul(halves[1].Sigmoid())
	expectSteps(t, lower(t, g, z).Steps, "Conv Map")
	expectSteps(t, lower(t, g, z.Square().SumAll()).Steps, "Conv Reduce")
	// Both halves of the gradient are written by one pass, into one tensor.
	expectSteps(t, lower(t, g, graph.Grad(z.Mul(x).SumAll(), bias)...).Steps, "Conv Map Reduce")
}

func TestUpdatesHappenInPlace(t *testing.T) {
	g := graph.New()
	weight, mean := graph.NewVariable("weight", 9), graph.NewVariable("mean", 9)
	g.Assign(mean, g.Read(mean).Scale(0.9).Add(graph.AllSum(g.Input("gradient", 9))[0]))
	g.Assign(weight, g.Read(weight).Sub(g.Read(mean)))
	plan := lower(t, g)
	expectSteps(t, plan.Steps, "Map")
	if slices.ContainsFunc(compile.Buffers(plan.Steps), func(b *compile.Buffer) bool { return b.Kind == compile.Temporary }) {
		t.Error("the update goes through a temporary buffer")
	}
}

func TestFixedWeightsAreFoldedOnce(t *testing.T) {
	g := graph.New()
	g.Fixed = true
	weight := g.Read(graph.NewVariable("weight", 4, 4))
	plan := lower(t, g, graph.MatMul(g.Input("x", 3, 4), weight.Div(weight.Square().Sum(1).Sqrt())))
	expectSteps(t, plan.Steps, "MatMul")
}

func TestALongChainNeedsTwoBuffers(t *testing.T) {
	g := graph.New()
	x, weight := g.Input("x", 1000, 64), g.Read(graph.NewVariable("weight", 64, 64))
	for range 40 {
		x = graph.MatMul(x, weight).Tanh()
	}
	if got := compile.Arrange(lower(t, g, x), func(b *compile.Buffer) int { return 4 * b.Size }).Bytes; got != 2*4*64000 {
		t.Errorf("the arena has %d bytes, want %d", got, 2*4*64000)
	}
}

// The reference runs the plan without any pass, so this checks all of them and the memory plan.
func TestPassesKeepTheMeaningOfRandomGraphs(t *testing.T) {
	device := cpu.New(cpu.Options{Threads: 1})
	defer device.Close()
	for seed := 100; seed < 400; seed++ {
		c := conformance.RandomCase(seed)
		t.Run(c.Name, func(t *testing.T) { conformance.Check(t, device, c, conformance.Float32) })
	}
}

func TestReshapedViewsNameTheSameElements(t *testing.T) {
	offsets := func(v compile.View) []int {
		all := []int{v.Offset}
		for axis, length := range v.Shape {
			var longer []int
			for _, offset := range all {
				for i := range length {
					longer = append(longer, offset+i*v.Strides[axis])
				}
			}
			all = longer
		}
		return all
	}
	random, reshaped := rand.New(rand.NewPCG(1, 2)), 0
	for range 2000 {
		v := compile.Whole(&compile.Buffer{Size: 144}, 2, 6, 1, 12)
		if random.IntN(2) == 0 {
			v = v.Transposed(random.Perm(4)...)
		}
		axis := random.IntN(4)
		v = v.Sliced(axis, 0, 1+random.IntN(v.Shape[axis]))
		var shape []int
		for left := v.Shape.Size(); left > 1; {
			if n := 1 + random.IntN(left); left%n == 0 {
				shape, left = append(shape, n), left/n
			}
		}
		w, ok := v.Reshaped(shape...)
		if ok && !slices.Equal(offsets(v), offsets(w)) || !ok && v.Dense() {
			t.Fatalf("%+v reshaped to %v gives %+v, %v", v, shape, w, ok)
		} else if ok {
			reshaped++
		}
	}
	if reshaped < 500 {
		t.Errorf("only %d views could be reshaped", reshaped)
	}
}

func TestAnExchangeSumsInPlaceUnlessItsOperandIsNeeded(t *testing.T) {
	for _, needed := range []bool{false, true} {
		g := graph.New()
		x := g.Input("x", 100).Tanh()
		y := graph.AllSum(x)[0].Exp()
		if needed {
			y = y.Mul(x)
		}
		plan, err := compile.Lower(g, []graph.Value{y}, compile.Options{Workers: 2})
		if err != nil {
			t.Fatal(err)
		}
		sum, offsets := plan.Steps[1].(*compile.AllSum), compile.Arrange(plan, func(b *compile.Buffer) int { return 4 * b.Size }).Offsets
		if inPlace := offsets[sum.In.Buffer] == offsets[sum.Out.Buffer]; inPlace == needed {
			t.Errorf("with its operand needed %t, it sums in place: %t", needed, inPlace)
		}
	}
}
