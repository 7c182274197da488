package cuda

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/conformance"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/fakegpu"
	"github.com/syrinx-tts/syrinx/internal/backend/ref"
	"github.com/syrinx-tts/syrinx/internal/collective"
)

type (
	shapes = []graph.Shape
	value  = graph.Value
	values = []graph.Value
)

func conv(spec graph.ConvSpec) func(values) value {
	return func(in values) value { return graph.Conv1D(in[0], in[1], nil, spec) }
}

// cases reach what only this back end has: vectors, tiles, split sums and misaligned operands.
var cases = []conformance.Case{
	{Name: "vector/offsets", In: shapes{{40, 72}}, Op: func(in values) value {
		x := in[0]
		return x.Slice(1, 1, 65).Mul(x.Slice(1, 2, 66)).Add(x.Slice(1, 4, 68).Reverse(1)).Pad(1, 3, 5)
	}},
	{Name: "vector/transpose", In: shapes{{3, 64, 40}}, Op: func(in values) value { return in[0].T().Tanh() }},
	{Name: "vector/steps", In: shapes{{3, 8, 35}}, Op: func(in values) value {
		loop := in[0].Graph().Scan(3)
		return loop.Stack(loop.Step(in[0].Reshape(3, -1).Slice(1, 0, 278).Pad(1, 0, 3)).Slice(0, 0, 256).Tanh())
	}},
	{Name: "split/columns", In: shapes{{9000, 24}}, Op: func(in values) value { return in[0].Sum(0) }},
	{Name: "split/odd-columns", In: shapes{{2, 5001, 6}}, Op: func(in values) value { return in[0].Largest(1) }},
	{Name: "split/rows", In: shapes{{3, 40000}}, Op: func(in values) value { return in[0].Sum(1) }},
	{Name: "direct/one-in", In: shapes{{2, 2048, 1}, {64, 1, 3}}, Op: conv(graph.ConvSpec{Padding: 1})},
	{Name: "direct/one-out", In: shapes{{2, 1024, 64}, {1, 64, 3}}, Op: conv(graph.ConvSpec{Padding: 1})},
	{Name: "direct/grouped", In: shapes{{2, 128, 32}, {64, 8, 9}}, Op: conv(graph.ConvSpec{Stride: 2, Padding: 4, Groups: 4})},
	{Name: "misaligned", In: shapes{{1 + 2*20*9}, {3 + 10*9}, {10, 9, 3}}, Op: func(in values) value {
		x, w := in[0].Slice(0, 1, 361).Reshape(2, 20, 9), in[1].Slice(0, 3, 93).Reshape(10, 9)
		y := graph.Conv1D(x, in[2], nil, graph.ConvSpec{Padding: 1})
		return graph.Concat(0, in[1].Slice(0, 0, 5), y.Reshape(-1), graph.MatMul(x, w.T()).Reshape(-1))
	}},
}

func wave(name string, shape ...int) *graph.Variable {
	v := graph.NewVariable(name, shape...)
	for i := range v.Data {
		v.Data[i] = float32(math.Sin(float64(i*i+len(name)))) / 4
	}
	return v
}

// checkTwins feeds products with variables that change during a run, or never, and a loop's state.
func checkTwins(t *testing.T, device graph.Device, tolerance float64) {
	train := func(device graph.Device) (all []float32) {
		fixed, weight, state := wave("fixed", 16, 16), wave("weight", 16, 16), wave("state", 8, 16)
		g := graph.New()
		g.Fixed = true
		for range 2 {
			loop := g.Scan(3)
			h := loop.Carry(graph.MatMul(g.Read(state), g.Read(fixed)))
			loop.Next(h, graph.MatMul(h, g.Read(weight)).Tanh().Add(g.Read(state)))
			g.Assign(state, graph.MatMul(loop.Final(h), g.Read(fixed).Scale(2)))
			g.Assign(weight, g.Read(weight).Scale(-0.9))
		}
		program, err := device.Compile(g, graph.MatMul(g.Read(state), g.Read(weight)))
		must(t, err)
		defer program.Close()
		for range 3 {
			results, err := program.Run(nil)
			must(t, err)
			all = append(all, results[0]...)
		}
		return all
	}
	conformance.Compare(t, "three runs", train(device), train(ref.New(collective.Solo())), tolerance)
}

// randomConv draws any geometry, with sizes that make every kind of tile.
func randomConv(seed int) conformance.Case {
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	pick := func(from ...int) int { return from[random.IntN(len(from))] }
	spec := graph.ConvSpec{Stride: pick(1, 1, 2, 3, 4), Dilation: pick(1, 1, 2, 3), Groups: pick(1, 1, 2, 3), Padding: pick(0, 1, 4, 9)}
	in, out, taps := pick(1, 2, 3, 4, 8, 16), pick(1, 2, 5, 8, 16), pick(1, 2, 3, 4, 8)
	length := spec.Dilation*taps + pick(0, 1, 13, 32, 60, 255)
	return conformance.Case{
		Name: fmt.Sprint(seed, spec),
		In:   shapes{{pick(1, 2, 3), length, in * spec.Groups}, {out * spec.Groups, in, taps}},
		Op:   conv(spec),
	}
}

func checkRandomConvolutions(t *testing.T, count int) {
	device := mustOpen(t, FP32)
	for seed := range count {
		c := randomConv(seed)
		t.Run(c.Name, func(t *testing.T) { conformance.Check(t, device, c, conformance.Float32) })
	}
}

func TestEmulatedConvolutionsWithoutCuDNN(t *testing.T) {
	fakegpu.Install(t, 1)
	t.Setenv(fakegpu.RefuseConvolutions, "1")
	checkRandomConvolutions(t, 30)
}

func TestGPURandomConvolutions(t *testing.T) {
	needGPU(t)
	checkRandomConvolutions(t, 30)
}

// fullSize has the models' heaviest layers. cuBLAS and cuDNN pick other kernels for them than for small ones.
var fullSize = []conformance.Case{
	{Name: "pwgan/dilated", In: shapes{{6, 25600, 64}, {128, 64, 3}}, Op: conv(graph.ConvSpec{Dilation: 512, Padding: 512})},
	{Name: "pwgan/pointwise", In: shapes{{6, 25600, 80}, {128, 80, 1}}, Op: conv(graph.ConvSpec{})},
	{Name: "pwgan/one-in", In: shapes{{6, 25600, 1}, {64, 1, 3}}, Op: conv(graph.ConvSpec{Padding: 1})},
	{Name: "pwgan/one-out", In: shapes{{6, 25600, 64}, {1, 64, 3}}, Op: conv(graph.ConvSpec{Padding: 1})},
	{Name: "hifigan/grouped", In: shapes{{16, 512, 512}, {1024, 32, 41}}, Op: conv(graph.ConvSpec{Stride: 4, Padding: 20, Groups: 16})},
	{Name: "hifigan/period", In: shapes{{80, 61, 512}, {1024, 512, 5}}, Op: conv(graph.ConvSpec{Stride: 3, Padding: 2})},
	{Name: "melgan/grouped", In: shapes{{16, 16384, 16}, {64, 4, 41}}, Op: conv(graph.ConvSpec{Stride: 4, Padding: 20, Groups: 4})},
	{Name: "tacotron/lstm", In: shapes{{64, 1536}, {4096, 1536}}, Op: func(in values) value { return graph.MatMul(in[0], in[1].T()) }},
}

// The reference would take minutes at these sizes, so the plainest generated kernels judge the others and the libraries.
func TestGPUFullSize(t *testing.T) {
	needGPU(t)
	devices := []*Device{mustOpen(t, FP32), mustOpen(t, BF16)}
	t.Setenv(debugVariable, "nocudnn,nomma,nomerge,nobatch")
	direct := mustOpen(t, FP32)
	for _, c := range fullSize {
		t.Run(c.Name, func(t *testing.T) {
			g, outputs := c.Graph()
			want := conformance.Evaluate(t, direct, g, c.Inputs(), outputs...)
			for i, p := range precisions {
				got := conformance.Evaluate(t, devices[i], g, c.Inputs(), outputs...)
				for j := range want {
					conformance.Compare(t, fmt.Sprint(p.name, " output ", j), got[j], want[j], p.tolerance)
				}
			}
		})
	}
	t.Run("tensor-cores", func(t *testing.T) { checkRealLayers(t, direct) })
	for _, d := range devices {
		for problem, plan := range d.dnn.plans {
			if !plan.found {
				t.Errorf("cuDNN has no deterministic algorithm for %+v, which will be slow", problem)
			}
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
