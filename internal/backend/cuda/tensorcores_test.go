package cuda

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/conformance"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/fakegpu"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/kernel"
	"github.com/syrinx-tts/syrinx/internal/backend/ref"
	"github.com/syrinx-tts/syrinx/internal/collective"
)

// layer is a convolution of x [batch, length, in] with a bias.
type layer struct {
	name                         string
	batch, length, in, out, taps int
	spec                         graph.ConvSpec
}

// wholeGraph has inputs of small whole numbers. With those, bfloat16 operands and float32 sums lose nothing, so one
// wrong or missing term shows.
type wholeGraph struct {
	*graph.Graph
	inputs map[string][]float32
	random *rand.Rand
}

func newWholeGraph() wholeGraph {
	return wholeGraph{graph.New(), map[string][]float32{}, rand.New(rand.NewPCG(1, 1))}
}

func (g wholeGraph) input(shape ...int) value {
	name, data := fmt.Sprint(len(g.inputs)), make([]float32, graph.Shape(shape).Size())
	for i := range data {
		data[i] = float32(g.random.IntN(5) - 2)
	}
	g.inputs[name] = data
	return g.Input(name, shape...)
}

func (g wholeGraph) compare(t *testing.T, device, judge graph.Device, outputs ...value) {
	t.Helper()
	want := conformance.Evaluate(t, judge, g.Graph, g.inputs, outputs...)
	for i, got := range conformance.Evaluate(t, device, g.Graph, g.inputs, outputs...) {
		conformance.Compare(t, fmt.Sprint("output ", i), got, want[i], 0)
	}
}

// operands returns the input, the weight and the bias.
func (l layer) operands(g wholeGraph) values {
	return values{g.input(l.batch, l.length, l.in), g.input(l.out, l.in/max(l.spec.Groups, 1), l.taps), g.input(l.out)}
}

// check compares the operands' gradients, and then the result.
func (l layer) check(t *testing.T, device, judge graph.Device) {
	g := newWholeGraph()
	in := l.operands(g)
	y := graph.Conv1D(in[0], in[1], in[2], l.spec)
	g.compare(t, device, judge, append(graph.Grad(y.Mul(g.input(y.Shape...).Plus(1)).SumAll(), in...), y)...)
}

func grouped(groups, stride int) graph.ConvSpec {
	return graph.ConvSpec{Stride: stride, Padding: 20, Groups: groups}
}

var smallLayers = []layer{
	{"merged-groups", 2, 261, 16, 64, 41, grouped(4, 4)},
	{"wide-groups", 1, 33, 64, 64, 41, grouped(2, 1)},
	{"many-groups", 70, 35, 64, 128, 3, graph.ConvSpec{Stride: 2, Groups: 8}},
	{"far-taps", 1, 700, 16, 32, 3, graph.ConvSpec{Dilation: 300, Padding: 300}},
	{"long", 3, 3001, 16, 24, 1, graph.ConvSpec{}},
	{"one-in", 2, 700, 1, 16, 15, graph.ConvSpec{Padding: 7}},
	{"one-in-strided", 5, 100, 1, 32, 5, graph.ConvSpec{Stride: 3, Dilation: 2, Padding: 2}},
	{"one-out", 2, 90, 72, 1, 9, graph.ConvSpec{Dilation: 2, Padding: 3}},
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

// epilogues follow a layer. Those that are not absorbed need elements from other threads.
var epilogues = []struct {
	name     string
	absorbed bool
	op       func(g wholeGraph, y value) values
}{
	{"residual", true, func(g wholeGraph, y value) values {
		y = y.Add(g.input(y.Shape...))
		return values{y, y.LeakyReLU(0.5)}
	}},
	{"masks", true, func(g wholeGraph, y value) values {
		return values{y.Mul(g.input(y.Dim(0), 1, 1)).Mul(g.input(y.Dim(1), 1))}
	}},
	{"gate", true, func(g wholeGraph, y value) values {
		y = y.Add(g.input(y.Shape...))
		halves := y.Split(2, 2)
		return values{y, halves[0].Mul(halves[1].Plus(1))}
	}},
	{"concatenated", true, func(g wholeGraph, y value) values {
		return values{graph.Concat(2, y.Abs(), y.Scale(2)), y.Pad(1, 3, 1)}
	}},
	{"shifted", false, func(g wholeGraph, y value) values { return values{y.Add(y.Reverse(1))} }},
	{"transposed", false, func(g wholeGraph, y value) values { return values{y.T().Abs()} }},
}

func (l layer) checkEpilogues(t *testing.T, device, judge graph.Device) {
	for _, e := range epilogues {
		t.Run(e.name, func(t *testing.T) {
			g := newWholeGraph()
			in := l.operands(g)
			outputs := e.op(g, graph.Conv1D(in[0], in[1], in[2], l.spec))
			g.compare(t, device, judge, outputs...)
			if absorbed := !rereadsConvolutions(t, device, g.Graph, outputs); absorbed != e.absorbed {
				t.Errorf("absorbed is %v, want %v", absorbed, e.absorbed)
			}
		})
	}
}

func rereadsConvolutions(t *testing.T, device graph.Device, g *graph.Graph, outputs values) bool {
	compiled, err := device.Compile(g, outputs...)
	must(t, err)
	defer compiled.Close()
	results := bufferSet{}
	for _, step := range compiled.(*program).plan.Steps {
		if results.hasAny(step.Reads()) {
			return true
		}
		if l, ok := step.(*kernel.Launch); ok && strings.HasPrefix(l.Name, "conv_") {
			results.add(l.Writes())
		}
	}
	return len(results) == 0
}

// checkFineWaveform gives a one-channel layer whole numbers of 15 bits, which it must not round.
func checkFineWaveform(t *testing.T, device, judge graph.Device) {
	g := newWholeGraph()
	in := layer{batch: 2, length: 50, in: 1, out: 8, taps: 9}.operands(g)
	y := graph.Conv1D(in[0].Scale(16001).Add(g.input(2, 50, 1)), in[1], nil, graph.ConvSpec{})
	g.compare(t, device, judge, y, graph.Grad(y.Mul(g.input(y.Shape...)).SumAll(), in[1])[0])
}

// checkChangingOperands has a layer's operands change between it and the step that it absorbs.
func checkChangingOperands(t *testing.T, device, judge graph.Device) {
	run := func(device graph.Device) []float32 {
		g, variables := newWholeGraph(), []*graph.Variable{graph.NewVariable("x", 1, 20, 8), graph.NewVariable("w", 8, 8, 3)}
		var results values
		for range 3 {
			results = append(results, graph.Conv1D(g.Read(variables[0]), g.Read(variables[1]), nil, graph.ConvSpec{}))
			for _, v := range variables {
				g.Assign(v, g.Read(v).Add(g.input(v.Shape...)))
			}
		}
		compiled, err := device.Compile(g.Graph, results[1].Abs().Add(results[2]))
		must(t, err)
		outputs, err := compiled.Run(g.inputs)
		must(t, err)
		return outputs[0]
	}
	conformance.Compare(t, "result", run(device), run(judge), 0)
}

// checkFixedOperands gives a layer a weight that never changes and, in two loops, one for each iteration.
func checkFixedOperands(t *testing.T, judge graph.Device) {
	t.Setenv(debugVariable, "nomerge") // or the loops' small layers would be Nests
	g, device := newWholeGraph(), mustOpen(t, BF16)
	x, weights := g.input(2, 20, 16), g.input(2, 8, 3, 16).Abs().Transpose(0, 1, 3, 2)
	outputs := values{graph.Conv1D(x, g.Const(g.inputs["0"][:8*16*3], 8, 16, 3), nil, graph.ConvSpec{})}
	for i := range 2 {
		loop := g.Scan(2)
		outputs = append(outputs, loop.Stack(graph.Conv1D(x.Plus(float64(i)), loop.Step(weights), nil, graph.ConvSpec{})))
	}
	g.compare(t, device, judge, outputs...)
}

func checkTensorCores(t *testing.T, random int) {
	t.Setenv(debugVariable, "nocudnn") // which would round its sums
	device, judge, layers := mustOpen(t, BF16), ref.New(collective.Solo()), slices.Clone(smallLayers)
	for seed := range random {
		layers = append(layers, randomLayer(seed))
	}
	for _, l := range layers {
		t.Run(l.name, func(t *testing.T) { l.check(t, device, judge) })
	}
	layer{batch: 3, length: 37, in: 16, out: 64, taps: 3}.checkEpilogues(t, device, judge)
	t.Run("waveform", func(t *testing.T) { checkFineWaveform(t, device, judge) })
	t.Run("fixed", func(t *testing.T) { checkFixedOperands(t, judge) })
	t.Run("changing", func(t *testing.T) { checkChangingOperands(t, device, judge) })
}

func TestEmulatedTensorCores(t *testing.T) {
	fakegpu.Install(t, 1)
	t.Setenv(fakegpu.Races, "1")
	checkTensorCores(t, 10)
}

func TestGPUTensorCores(t *testing.T) {
	needGPU(t)
	checkTensorCores(t, 40)
}

// realLayers are the vocoders', at their recipes' batch sizes. The gradient of an "up" layer is the one that they use.
var realLayers = []layer{
	{"melgan/first", 128, 4111, 1, 16, 15, graph.ConvSpec{}},
	{"melgan/down1", 64, 8193, 16, 64, 41, grouped(4, 4)},
	{"melgan/down2", 128, 1025, 64, 256, 41, grouped(16, 4)},
	{"melgan/down3", 128, 257, 256, 512, 41, grouped(64, 4)},
	{"melgan/score", 128, 129, 512, 1, 3, graph.ConvSpec{Padding: 1}},
	{"melgan/dilated", 64, 566, 192, 192, 3, graph.ConvSpec{Dilation: 27}},
	{"melgan/mix", 64, 4096, 48, 48, 1, graph.ConvSpec{}},
	{"melgan/up", 64, 2048, 96, 192, 8, graph.ConvSpec{Stride: 4, Padding: 2}},
	{"hifigan/first", 32, 2049, 1, 128, 15, graph.ConvSpec{Padding: 7}},
	{"hifigan/scale1", 16, 4097, 128, 128, 41, grouped(4, 2)},
	{"hifigan/scale2", 32, 2049, 128, 256, 41, grouped(16, 2)},
	{"hifigan/scale3", 32, 1025, 256, 512, 41, grouped(16, 4)},
	{"hifigan/scale4", 32, 129, 512, 1024, 41, grouped(16, 4)},
	{"hifigan/scale5", 32, 33, 1024, 1024, 41, grouped(16, 1)},
	{"hifigan/period", 160, 547, 32, 128, 5, graph.ConvSpec{Stride: 3, Padding: 2}},
	{"hifigan/residual", 16, 2048, 128, 128, 11, graph.ConvSpec{Dilation: 5, Padding: 25}},
	{"pwgan/near", 6, 25600, 64, 128, 3, graph.ConvSpec{Padding: 1}},
	{"pwgan/far", 6, 25600, 64, 128, 3, graph.ConvSpec{Dilation: 512, Padding: 512}},
}

// checkRealLayers compares the tensor-core kernels with a judge that does not use them.
func checkRealLayers(t *testing.T, judge graph.Device) {
	t.Setenv(debugVariable, "")
	device := mustOpen(t, BF16)
	for _, l := range realLayers {
		t.Run(l.name, func(t *testing.T) { l.check(t, device, judge) })
	}
	layer{batch: 2, length: 25600, in: 64, out: 128, taps: 3}.checkEpilogues(t, device, judge)
}
