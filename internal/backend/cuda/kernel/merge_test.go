package kernel_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/conformance"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/kernel"
)

// attention is a decoder in small: a cell, then attention that looks at where it has been.
func attention(batch, length, width int) conformance.Case {
	return conformance.Case{
		In: shapes{{batch, length, width}, {width, 2 * width}, {16, 2, 7}, {16, width}},
		Op: func(in values) value {
			memory, g := in[0], in[0].Graph()
			loop := g.Scan(2)
			context, last := loop.Carry(memory.Mean(1).Reshape(batch, width)), loop.Carry(memory.Mean(2))
			gates := graph.MatMul(context, in[1].Scale(0.2)).Split(1, 2)
			query := gates[0].Sigmoid().Mul(gates[1].Tanh())
			filtered := graph.Conv1D(graph.Concat(2, last, last.Square()), in[2], nil, graph.ConvSpec{Padding: 3})
			weights := graph.Total(graph.MatMul(filtered, in[3].Scale(0.2)), memory, query.Unsqueeze(1)).Tanh().Mean(2).Softmax(1)
			read := graph.MatMul(weights.Swap(1, 2), memory).Reshape(batch, width)
			loop.Next(context, read)
			loop.Next(last, weights)
			return loop.Stack(read)
		},
	}
}

// shuffledScan mixes steps that keep to their row with ones that reach a neighbour, a column or everything.
func shuffledScan(seed int) conformance.Case {
	random := rand.New(rand.NewPCG(uint64(seed), 2))
	rows, width := []int{4, 6, 8}[random.IntN(3)], []int{24, 50, 128}[random.IntN(3)]
	type choice struct{ op, a, b int }
	var choices []choice
	for i := range 6 {
		choices = append(choices, choice{random.IntN(1000), i + 2, random.IntN(i + 3)})
	}
	return conformance.Case{In: shapes{{2, rows, width}, {rows, width}, {1, 1, 3}}, Op: func(in values) value {
		filter := func(x value) value {
			return graph.Conv1D(x, in[2], nil, graph.ConvSpec{Padding: 1}).Reshape(rows, width)
		}
		ops := []func(a value) value{
			func(a value) value { return a.Softmax(1) },
			func(a value) value { return a.Sub(a.Mean(1)) },
			func(a value) value { return a.Sub(a.Mean(0)) },
			func(a value) value { return a.Reverse(1) },
			func(a value) value { return a.Reverse(0) },
			func(a value) value { return a.Reshape(width, rows).T() },
			func(a value) value { return graph.Concat(0, a.Slice(0, 1, rows), a.Slice(0, 0, 1)) },
			func(a value) value { return a.Reshape(-1).Slice(0, 0, rows*width-1).Pad(0, 1, 0).Reshape(rows, width) },
			func(a value) value { return a.Split(1, 2)[0].Mul(a.Split(1, 2)[1]).Repeat(1, 2) },
			func(a value) value { return filter(a.Reshape(rows, width, 1)) },
			func(a value) value { return filter(a.Reshape(1, -1, 1)) },
		}
		loop := in[0].Graph().Scan(2)
		first, second := loop.Carry(in[1]), loop.Carry(in[1].Tanh())
		pool := values{loop.Step(in[0]), first, second}
		for _, c := range choices {
			pool = append(pool, ops[c.op%len(ops)](pool[c.a]).Add(pool[c.b]).Tanh())
		}
		loop.Next(first, pool[len(pool)-1])
		loop.Next(second, pool[4])
		return loop.Stack(graph.Total(pool[:2]...).Add(pool[len(pool)-1]))
	}}
}

// cell reads a product in four slices, as an LSTM does.
func cell(batch, width int) conformance.Case {
	return conformance.Case{In: shapes{{2, batch, 16}, {4 * width, 16}, {batch, width}}, Op: func(in values) value {
		loop := in[0].Graph().Scan(2)
		state, gates := loop.Carry(in[2]), graph.MatMul(loop.Step(in[0]), in[1].T()).Split(1, 4)
		next := gates[0].Sigmoid().Mul(state).Add(gates[1].Sigmoid().Mul(gates[2].Tanh()))
		loop.Next(state, next)
		return loop.Stack(next.Mul(gates[3].Reverse(batch % 2)))
	}}
}

func TestMergedScans(t *testing.T) {
	onGPU(t, cuda.FP32, func(t *testing.T, device graph.Device) {
		t.Run("attention", func(t *testing.T) { conformance.Check(t, device, attention(6, 80, 64), conformance.Float32) })
		cases := []conformance.Case{cell(1, 24), cell(2, 48), attention(3, 20, 8)}
		for seed := range 8 {
			cases = append(cases, shuffledScan(seed))
		}
		for seed, c := range cases {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				kernel.ChooseBlindly(t, seed)
				conformance.Check(t, device, c, conformance.Float32)
			})
		}
	})
}

// At a model's size the blocks are many, and a GPU runs them truly at once.
func TestGPUFullSizeScan(t *testing.T) {
	if gpus, _ := cuda.Devices(); len(gpus) == 0 {
		t.Skip("no GPU")
	}
	for precision, tolerance := range map[string]float64{cuda.FP32: conformance.Float32, cuda.BF16: conformance.BFloat16} {
		onGPU(t, precision, func(t *testing.T, device graph.Device) {
			conformance.Check(t, device, attention(64, 160, 128), tolerance)
		})
	}
}

// steppedProducts takes matrix products and convolutions of any geometry, with their gradients, in a scan.
func steppedProducts(g randomGraph) values {
	pick, input, loop := g.pick, g.input, g.Scan(2)
	matrix := func(batch, rows, columns int) value {
		if pick(0, 1) == 0 {
			return loop.Step(input(2, batch, columns, rows)).T()
		}
		return loop.Step(input(2, batch, rows, columns))
	}
	batch, m, n, k := pick(1, 3), pick(8, 13, 40), pick(8, 11, 32, 72), pick(8, 17, 30, 96)
	product := graph.MatMul(matrix(batch, m, k), matrix(batch, k, n))
	spec := graph.ConvSpec{Stride: pick(1, 1, 2), Dilation: pick(1, 2), Groups: pick(1, 1, 2), Padding: pick(0, 5)}
	in := pick(2, 3, 8)
	x, w := input(2, batch, pick(21, 32), in*spec.Groups), input(pick(8, 12)*spec.Groups, in, pick(4, 7))
	y := loop.Stack(graph.Conv1D(loop.Step(x), w, nil, spec))
	return append(values{y, loop.Stack(product)}, graph.Grad(y.Mul(input(y.Shape...)).SumAll(), x, w)...)
}

// longProduct has so many terms that blocks share its sums, as they do those of a location filter's gradient.
func longProduct(g randomGraph) values {
	loop, terms := g.Scan(2), g.pick(2051, 2200)
	return values{loop.Stack(graph.MatMul(loop.Step(g.input(2, terms, 8)).T(), loop.Step(g.input(2, terms, g.pick(8, 12)))))}
}

// chainedProducts lets a block keep its rows of the first result in shared memory, in bfloat16.
func chainedProducts(g randomGraph) values {
	loop, width := g.Scan(2), g.pick(12, 32, 50)
	hidden := graph.MatMul(loop.Step(g.input(2, g.pick(24, 30), 16)), g.input(16, width))
	return values{loop.Stack(graph.MatMul(hidden.Abs(), g.input(width, 8)))}
}

func TestTensorCoresInScans(t *testing.T) {
	onGPU(t, cuda.BF16, func(t *testing.T, device graph.Device) {
		t.Run("attention", func(t *testing.T) { conformance.Check(t, device, attention(8, 64, 64), conformance.BFloat16) })
		t.Run("short", func(t *testing.T) { checkExactly(t, device, 8, steppedProducts) })
		t.Run("chained", func(t *testing.T) { checkExactly(t, device, 4, chainedProducts) })
		t.Run("long", func(t *testing.T) { checkExactly(t, device, 6, longProduct) })
	})
}
