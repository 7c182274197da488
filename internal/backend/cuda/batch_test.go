package cuda

import (
	"fmt"
	"slices"
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/fakegpu"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/kernel"
)

// trainLayers takes three steps on a stack of normalised layers of two sizes. It returns their weights, and how many
// generated kernels a step launches.
func trainLayers(t *testing.T, layers int) (weights []float32, launches int) {
	g, device := graph.New(), mustOpen(t, FP32)
	x := g.Const(wave("x", 4096, 8).Data, 4096, 8)
	var variables []*graph.Variable
	var old values
	for i := range layers {
		v := wave(fmt.Sprint("w", i), x.Dim(1), 16-8*(i%2))
		w := g.Read(v)
		variables, old, x = append(variables, v), append(old, w), graph.MatMul(x, w.Div(w.Square().Sum(0).Sqrt()))
	}
	for i, grad := range graph.Grad(x.Tanh().SumAll(), old...) {
		g.Assign(variables[i], old[i].Sub(grad.Scale(1e-4)))
	}
	compiled, err := device.Compile(g, x.SumAll())
	must(t, err)
	for range 3 {
		_, err = compiled.Run(nil)
		must(t, err)
	}
	must(t, device.Pull(variables...))
	for _, v := range variables {
		weights = append(weights, v.Data...)
	}
	for _, step := range compiled.(*program).plan.Steps {
		if _, ok := step.(*kernel.Launch); ok {
			launches++
		}
	}
	return weights, launches
}

func TestSmallKernelsShareLaunches(t *testing.T) {
	fakegpu.Install(t, 1)
	t.Setenv(fakegpu.Races, "1")
	_, few := trainLayers(t, 4)
	together, many := trainLayers(t, 12)
	t.Setenv(debugVariable, "nobatch")
	apart, all := trainLayers(t, 12)
	if many != few || all < 3*many {
		t.Errorf("4 layers take %d launches and 12 take %d, or %d with nobatch; want as many, and three times that", few, many, all)
	}
	if !slices.Equal(together, apart) {
		t.Error("sharing launches changes the weights")
	}
}
