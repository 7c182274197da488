package kernel_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/backendtest"
	"github.com/syrinx-tts/syrinx/internal/backend/conformance"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/fakegpu"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/kernel"
	"github.com/syrinx-tts/syrinx/internal/backend/ref"
	"github.com/syrinx-tts/syrinx/internal/collective"
)

type (
	shapes = []graph.Shape
	value  = graph.Value
	values = []graph.Value
)

// onGPU runs a test on a GPU, or on an emulated one that looks for races.
func onGPU(t *testing.T, precision string, test func(*testing.T, graph.Device)) {
	t.Setenv(fakegpu.Races, "1")
	backendtest.OnGPU(t, precision, test)
}

// randomGraph keeps to whole numbers that bfloat16 holds, so there is no rounding for a fault to hide behind.
type randomGraph struct {
	*graph.Graph
	inputs map[string][]float32
	random *rand.Rand
}

func (g randomGraph) pick(from ...int) int { return from[g.random.IntN(len(from))] }

func (g randomGraph) input(shape ...int) value {
	name, data := fmt.Sprint(len(g.inputs)), make([]float32, graph.Shape(shape).Size())
	for i := range data {
		data[i] = float32(g.pick(-1, 0, 1))
	}
	g.inputs[name] = data
	return g.Input(name, shape...)
}

// checkExactly builds so many graphs, tiles each blindly, and wants the reference's very results.
func checkExactly(t *testing.T, device graph.Device, graphs int, build func(randomGraph) values) {
	for seed := range graphs {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			kernel.ChooseBlindly(t, seed)
			g := randomGraph{graph.New(), map[string][]float32{}, rand.New(rand.NewPCG(uint64(seed), 3))}
			outputs := build(g)
			got := conformance.Evaluate(t, device, g.Graph, g.inputs, outputs...)
			for i, want := range conformance.Evaluate(t, ref.New(collective.Solo()), g.Graph, g.inputs, outputs...) {
				conformance.Compare(t, fmt.Sprint("output ", i), got[i], want, 0)
			}
		})
	}
}
