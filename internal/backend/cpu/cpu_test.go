package cpu

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/conformance"
	"github.com/syrinx-tts/syrinx/internal/backend/cpu/kernel"
	"github.com/syrinx-tts/syrinx/internal/backend/ref"
	"github.com/syrinx-tts/syrinx/internal/collective"
	"github.com/syrinx-tts/syrinx/internal/profile"
)

type (
	shapes = []graph.Shape
	node   = graph.Value
	spec   = graph.ConvSpec
)

func opener(kernels *kernel.Set, threads int) conformance.Opener {
	return func(group collective.Group) (graph.Device, error) {
		return newDevice(Options{Threads: threads, Group: group}, kernels), nil
	}
}

func open(t testing.TB, kernels *kernel.Set, threads int) *Device {
	d := newDevice(Options{Threads: threads}, kernels)
	t.Cleanup(func() { d.Close() })
	return d
}

func compileCase(t testing.TB, d *Device, c conformance.Case) graph.Program {
	g, outputs := c.Graph()
	program, err := d.Compile(g, outputs...)
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func TestConformance(t *testing.T) {
	for _, kernels := range kernel.Sets() {
		t.Run(kernels.Name, func(t *testing.T) { conformance.Run(t, opener(kernels, 2), conformance.Float32) })
	}
}

func TestWorkers(t *testing.T) { conformance.RunWorkers(t, opener(kernel.Sets()[0], 1)) }

// checkEverywhere holds every set of kernels to the reference, and three threads to one thread's bits.
func checkEverywhere(t *testing.T, cases []conformance.Case) {
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			g, outputs := c.Graph()
			inputs := c.Inputs()
			want := conformance.Evaluate(t, ref.New(collective.Solo()), g, inputs, outputs...)
			var got [][]float32
			for _, kernels := range slices.Backward(kernel.Sets()) {
				got = conformance.Evaluate(t, open(t, kernels, 3), g, inputs, outputs...)
				for i := range want {
					conformance.Compare(t, fmt.Sprint(kernels.Name, " output ", i), got[i], want[i], conformance.Float32)
				}
			}
			alone := conformance.Evaluate(t, open(t, kernel.Sets()[0], 1), g, inputs, outputs...)
			if !slices.EqualFunc(alone, got, slices.Equal) {
				t.Error("the results depend on the number of threads")
			}
		})
	}
}

func convCase(name string, x, w graph.Shape, s spec) conformance.Case {
	return conformance.Case{Name: name, In: shapes{x, w, {w[0]}},
		Op: func(in []node) node { return graph.Conv1D(in[0], in[1], in[2], s) }}
}

func transposedCase(name string, x, w graph.Shape, s spec) conformance.Case {
	return conformance.Case{Name: name, In: shapes{x, w, {w[1] * max(s.Groups, 1)}},
		Op: func(in []node) node { return graph.ConvTranspose1D(in[0], in[1], in[2], s) }}
}

func linearCase(name string, rows, in, out int) conformance.Case {
	return conformance.Case{Name: name, In: shapes{{rows, in}, {out, in}},
		Op: func(in []node) node { return graph.MatMul(in[0], in[1].T()) }}
}

func TestConvolutionsOfAnyGeometry(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...int) int { return choices[random.IntN(len(choices))] }
	var cases []conformance.Case
	for len(cases) < 120 {
		s := spec{Stride: pick(1, 1, 2, 3, 4), Dilation: pick(1, 1, 2, 3, 40), Groups: pick(1, 1, 2, 19), Padding: pick(0, 1, 5, 40)}
		in, out, taps, length := pick(1, 2, 4, 17, 33), pick(1, 3, 8, 20, 70), pick(1, 2, 3, 5, 7, 11), pick(1, 9, 50, 300)
		x, w := graph.Shape{pick(1, 2, 7), length, in * s.Groups}, graph.Shape{out * s.Groups, in, taps}
		name, extent := fmt.Sprint(x, w, s), s.Dilation*(taps-1)+1
		switch {
		case x.Size()*out*taps > 400_000:
		case len(cases)%3 > 0 && length+2*s.Padding >= extent:
			cases = append(cases, convCase(name, x, w, s))
		case len(cases)%3 == 0 && (length-1)*s.Stride+extent > 2*s.Padding:
			s.OutputPadding = random.IntN(s.Stride)
			cases = append(cases, transposedCase("transposed"+name, x, graph.Shape{x[2], out, taps}, s))
		}
	}
	checkEverywhere(t, cases)
}

// gatedBlocks is a stack like Parallel WaveGAN's. Its inputs are x, a mask, two weights and a bias.
func gatedBlocks(in []node) node {
	x, skips := in[0], node(nil)
	scale := 1 / math.Sqrt(float64(x.Dim(2)))
	for _, dilation := range []int{5, 300} {
		halves := graph.Conv1D(x, in[2].Scale(scale/2), in[4], spec{Dilation: dilation, Padding: dilation}).Split(2, 2)
		z := halves[0].Tanh().Mul(halves[1].Sigmoid()).Mul(in[1])
		x = graph.MatMul(z, in[3].Scale(scale).T()).Add(x).Scale(0.5)
		skips = graph.Total(skips, graph.Conv1D(z.Sub(z.Mean(2)), in[3].Unsqueeze(2), nil, spec{}))
	}
	return skips.Add(x)
}

func gatedCase(items, length, width int) conformance.Case {
	return conformance.Case{Name: fmt.Sprint("gated blocks ", width), Op: gatedBlocks,
		In: shapes{{items, length, width}, {items, length, 1}, {2 * width, width, 3}, {width, width}, {2 * width}}}
}

// recurrenceCase applies the same weights at each of its steps.
func recurrenceCase(steps, rows, width int) conformance.Case {
	return conformance.Case{Name: fmt.Sprint("recurrence ", rows), In: shapes{{steps, rows, width}, {width, width}},
		Op: func(in []node) node {
			g := in[0].Graph()
			weights := in[1].Scale(1 / math.Sqrt(float64(width)))
			loop := g.Scan(steps)
			h := loop.Carry(g.Zeros(rows, width))
			next := graph.MatMul(h, weights.T()).Add(loop.Step(in[0])).Tanh()
			loop.Next(h, next)
			return loop.Stack(next)
		}}
}

// These sizes are past the limits at which sums, weights and rows are cut into blocks.
func TestLargeShapes(t *testing.T) {
	unary := func(name string, shape graph.Shape, op func(node) node) conformance.Case {
		return conformance.Case{Name: name, In: shapes{shape}, Op: func(in []node) node { return op(in[0]) }}
	}
	checkEverywhere(t, []conformance.Case{
		convCase("deep", graph.Shape{3, 7, 300}, graph.Shape{90, 300, 5}, spec{Padding: 2}),
		convCase("deep to one", graph.Shape{2, 70, 300}, graph.Shape{1, 300, 3}, spec{Padding: 1}),
		convCase("long", graph.Shape{2, 1700, 12}, graph.Shape{20, 12, 5}, spec{Padding: 6, Dilation: 3}),
		transposedCase("deep upsampling", graph.Shape{1, 9, 150}, graph.Shape{150, 70, 16}, spec{Stride: 8, Padding: 4}),
		convCase("deep quads", graph.Shape{9, 11, 144}, graph.Shape{112, 144, 5}, spec{Padding: 2}),
		convCase("distant quads", graph.Shape{1, 1100, 32}, graph.Shape{32, 32, 3}, spec{Padding: 140, Dilation: 140}),
		convCase("long filter", graph.Shape{2, 75, 64}, graph.Shape{64, 32, 41}, spec{Padding: 20, Groups: 2}),
		convCase("two pieces", graph.Shape{1, 650, 48}, graph.Shape{32, 48, 7}, spec{Padding: 4, Dilation: 3}),
		convCase("four taps", graph.Shape{3, 50, 32}, graph.Shape{80, 32, 4}, spec{Padding: 9, Dilation: 2}),
		linearCase("wide", 9, 1100, 300),
		linearCase("tall", 1700, 30, 70),
		linearCase("many weights", 33, 300, 330),
		gatedCase(2, 2100, 17),
		gatedCase(1, 4100, 32),
		recurrenceCase(3, 8, 330),
		{Name: "a matrix for each frame", In: shapes{{2, 2112, 16}, {20, 16, 3}, {64, 5}, {66, 5, 20}}, Op: func(in []node) node {
			y := graph.Conv1D(in[0], in[1].Scale(0.1), nil, spec{Padding: 1})
			return graph.MatMul(in[2].Broadcast(66, 64, 5), in[3]).Reshape(y.Shape...).Add(y).Tanh()
		}},
		unary("sum of all", graph.Shape{700, 301}, node.SumAll),
		unary("sum of rows", graph.Shape{9000, 21}, func(x node) node { return x.Square().Sum(0) }),
		unary("largest of columns", graph.Shape{5, 9001}, func(x node) node { return x.Largest(1) }),
		unary("transposition", graph.Shape{3, 150, 131}, func(x node) node { return x.Swap(1, 2).Tanh() }),
	})
}

func TestScaledWeightsAreNotStored(t *testing.T) {
	for _, length := range []int{2, 70} { // directly and by Winograd's method
		c := conformance.Case{Name: fmt.Sprint(length), In: shapes{{1, length, 480}, {448, 240, 5}, {448, 1, 1}},
			Op: func(in []node) node { return graph.Conv1D(in[0], in[1].Mul(in[2]), nil, spec{Padding: 2, Groups: 2}) }}
		g := graph.New()
		x := g.Input("0", c.In[0]...)
		y := c.Op([]node{x, g.Input("1", c.In[1]...), g.Input("2", c.In[2]...)})
		outputs := append(graph.Grad(y.Square().SumAll(), x), y)
		want := conformance.Evaluate(t, ref.New(collective.Solo()), g, c.Inputs(), outputs...)
		for _, kernels := range kernel.Sets() {
			d := open(t, kernels, 1)
			for i, got := range conformance.Evaluate(t, d, g, c.Inputs(), outputs...) {
				conformance.Compare(t, fmt.Sprint(kernels.Name, " output ", i), got, want[i], conformance.Float32)
			}
			if twice := 2 * c.In[1].Size(); d.arena.Len() >= twice {
				t.Errorf("the arena holds %d floats; the weights twice over are %d", d.arena.Len(), twice)
			}
		}
	}
}

func TestLongSumsKeepTheirAccuracy(t *testing.T) {
	const n = 1 << 22
	g := graph.New()
	x := g.Input("x", n)
	inputs := map[string][]float32{"x": slices.Repeat([]float32{0.1}, n)}
	rows := x.Reshape(n/16, 16)
	got := conformance.Evaluate(t, open(t, kernel.Sets()[0], 2), g, inputs, x.SumAll(), graph.MatMul(rows.T(), rows).SumAll())
	conformance.Compare(t, "sum", got[0], []float32{0.1 * n}, 2e-6)
	conformance.Compare(t, "sum of products", got[1], []float32{0.01 * n * 16}, 1e-5)
}

func TestChainsKeepIntermediatesOutOfTheArena(t *testing.T) {
	g := graph.New()
	x, w := g.Input("x", 1, 20_000, 16), g.Input("w", 256, 16, 3)
	wide := graph.Conv1D(x, w, nil, spec{Padding: 1}).Tanh()
	program, err := open(t, kernel.Sets()[0], 1).Compile(g, wide.Sum(2))
	if err != nil {
		t.Fatal(err)
	}
	if got, limit := program.Bytes(), wide.Shape.Size(); got > limit {
		t.Errorf("the program takes %d bytes; a quarter of its widest tensor is %d", got, limit)
	}
}

func TestHalfWeightsAreRoundedToFloat16(t *testing.T) {
	weights := graph.NewVariable("weights", 330, 400)
	c := linearCase("linear", 3, 400, 330)
	for i, x := range c.Inputs()["1"] {
		weights.Data[i] = x * float32(math.Exp2(-float64(i/400%20))) // down among the denormals
	}
	g := graph.New()
	g.Fixed = true
	loop := g.Scan(3)
	y := loop.Stack(graph.MatMul(loop.Step(g.Input("0", 3, 1, 400)), g.Read(weights).T()))
	var results [][]float32
	for _, kernels := range kernel.Sets() {
		d := newDevice(Options{HalfWeights: true}, kernels)
		results = append(results, conformance.Evaluate(t, d, g, c.Inputs(), y)[0])
		d.Close()
	}
	for i, x := range weights.Data {
		_, exponent := math.Frexp(float64(x))
		unit := math.Exp2(float64(max(exponent-11, -24)))
		weights.Data[i] = float32(math.Round(float64(x)/unit) * unit)
	}
	want := conformance.Evaluate(t, ref.New(collective.Solo()), g, c.Inputs(), y)[0]
	for _, got := range results {
		conformance.Compare(t, "product", got, want, 2e-6)
	}
}

func TestRunAllocatesNothing(t *testing.T) {
	d := open(t, kernel.Sets()[0], 2)
	for _, c := range append(conformance.Cases(), gatedCase(2, 2100, 17)) {
		program, inputs := compileCase(t, d, c), c.Inputs()
		// The average is rounded down, which leaves out the runtime's own occasional allocations.
		if n := testing.AllocsPerRun(20, func() { program.Run(inputs) }); n > 0 {
			t.Errorf("%s: %g allocations a run", c.Name, n)
		}
	}
}

func TestProfileCountsEachStepOfALoop(t *testing.T) {
	d, c := open(t, kernel.Sets()[0], 1), recurrenceCase(5, 2, 30)
	program := compileCase(t, d, c)
	d.StartProfile()
	if _, err := program.Run(c.Inputs()); err != nil {
		t.Fatal(err)
	}
	timings := d.StopProfile()
	i := slices.IndexFunc(timings, func(t profile.Timing) bool { return t.Kind == "matmul" })
	if i < 0 || timings[i].Calls != 5 || timings[i].FLOP != 2*2*30*30 {
		t.Errorf("timings are %+v; want a first matmul of 5 calls and 3600 FLOP", timings)
	}
}

func TestClosedProgramRefusesToRun(t *testing.T) {
	d, c := open(t, kernel.Sets()[0], 2), linearCase("linear", 2, 3, 4)
	program := compileCase(t, d, c)
	results, _ := program.Run(c.Inputs())
	before := slices.Clone(results[0])
	d.Close()
	if _, err := program.Run(c.Inputs()); err == nil {
		t.Error("the program ran on a closed device")
	}
	if !slices.Equal(results[0], before) {
		t.Error("closing the device changed the last results")
	}
}
