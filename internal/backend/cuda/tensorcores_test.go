package cuda

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/conformance"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/fakegpu"
	"github.com/syrinx-tts/syrinx/internal/backend/ref"
	"github.com/syrinx-tts/syrinx/internal/collective"
)

// layer is a convolution of x [batch, length, in] with a bias.
type layer struct {
	name                         string
	batch, length, in, out, taps int
	spec                         graph.ConvSpec
}

// exactly returns the layer's result and its three gradients. The inputs are small whole numbers, for which bfloat16
// operands and float32 sums lose nothing, so that one wrong or missing term shows.
func (l layer) exactly(t *testing.T, device graph.Device) [][]float32 {
	g, inputs, random := graph.New(), map[string][]float32{}, rand.New(rand.NewPCG(1, 1))
	input := func(name string, shape ...int) value {
		inputs[name] = make([]float32, graph.Shape(shape).Size())
		for i := range inputs[name] {
			inputs[name][i] = float32(random.IntN(5) - 2)
		}
		return g.Input(name, shape...)
	}
	x, w, bias := input("x", l.batch, l.length, l.in), input("w", l.out, l.in/max(l.spec.Groups, 1), l.taps), input("bias", l.out)
	y := graph.Conv1D(x, w, bias, l.spec)
	loss := y.Mul(input("dy", y.Shape...).Plus(1)).SumAll()
	return conformance.Evaluate(t, device, g, inputs, append(graph.Grad(loss, x, w, bias), y)...)
}

func (l layer) compare(t *testing.T, device, judge graph.Device) {
	got, want := l.exactly(t, device), l.exactly(t, judge)
	for i, name := range []string{"input's gradient", "weight's gradient", "bias's gradient", "result"} {
		conformance.Compare(t, name, got[i], want[i], 0)
	}
}

func grouped(groups, stride int) graph.ConvSpec {
	return graph.ConvSpec{Stride: stride, Padding: 20, Groups: groups}
}

var smallLayers = []layer{
	{"merged-groups", 2, 261, 16, 64, 41, grouped(4, 4)},
	{"wide-groups", 2, 33, 128, 128, 41, grouped(2, 1)},
	{"many-groups", 70, 35, 64, 128, 3, graph.ConvSpec{Stride: 2, Groups: 8}},
	{"far-taps", 1, 700, 64, 128, 3, graph.ConvSpec{Dilation: 300, Padding: 300}},
	{"long", 3, 6001, 16, 48, 1, graph.ConvSpec{}},
	{"one-row", 1, 3, 8, 8, 3, graph.ConvSpec{}},
}

func randomLayer(seed int) layer {
	random := rand.New(rand.NewPCG(uint64(seed), 2))
	pick := func(from ...int) int { return from[random.IntN(len(from))] }
	spec := graph.ConvSpec{Stride: pick(1, 1, 1, 2, 3, 4, 5), Dilation: pick(1, 1, 1, 2, 37), Groups: pick(1, 1, 2, 3, 8), Padding: pick(0, 1, 4, 9)}
	in, out, taps := 8*pick(1, 2, 3, 4, 10), 8*pick(1, 2, 3, 6, 8), pick(1, 2, 3, 4, 7)
	if spec.Groups == 8 {
		in, out = pick(1, 2, 4, 8), pick(1, 3, 4, 16)
	}
	return layer{fmt.Sprint(seed, spec), pick(1, 2, 3), spec.Dilation*taps + pick(0, 1, 13, 60, 255), in * spec.Groups, out * spec.Groups, taps, spec}
}

func checkTensorCores(t *testing.T, random int) {
	device, layers := mustOpen(t, BF16), slices.Clone(smallLayers)
	for seed := range random {
		layers = append(layers, randomLayer(seed))
	}
	for _, l := range layers {
		t.Run(l.name, func(t *testing.T) { l.compare(t, device, ref.New(collective.Solo())) })
	}
}

func TestEmulatedTensorCores(t *testing.T) {
	fakegpu.Install(t, 1)
	t.Setenv(fakegpu.RefuseConvolutions, "1") // cuDNN would round its sums
	checkTensorCores(t, 12)
}
