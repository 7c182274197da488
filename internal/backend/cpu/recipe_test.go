package cpu

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/conformance"
	"github.com/syrinx-tts/syrinx/internal/backend/cpu/kernel"
)

func TestProgramsShareEqualPackedWeights(t *testing.T) {
	d, weights := open(t, kernel.Sets()[0], 1), graph.NewVariable("weights", 128, 50)
	var programs []graph.Program
	for _, c := range []struct{ rows, weight, copies int }{{20, 1, 1}, {50, 1, 1}, {20, 3, 2}} {
		g := graph.New()
		if g.Fixed = true; weights.Data[0] != float32(c.weight) {
			weights.Data[0] = float32(c.weight)
			if err := d.Push(weights); err != nil {
				t.Fatal(err)
			}
		}
		program, err := d.Compile(g, graph.MatMul(g.Input("x", c.rows, 50), g.Read(weights).Scale(2).T()))
		if err != nil {
			t.Fatal(err)
		}
		if programs = append(programs, program); len(d.fixed) != c.copies {
			t.Errorf("%+v: the device holds %d copies", c, len(d.fixed))
		}
	}
	programs[0].Close()
	got, err := programs[1].Run(map[string][]float32{"x": slices.Repeat([]float32{1}, 50*50)})
	if err != nil || got[0][0] != 2 {
		t.Errorf("after its twin closed, a program gives %v, error %v; want 2", got, err)
	}
	if programs[1].Close(); len(d.fixed) != 1 {
		t.Errorf("one program is left, with %d copies", len(d.fixed))
	}
}

// Programs use the same weights in many ways, between changes to them. Each must give the bits
// that it gives on a device that has met no other.
func TestProgramsShareOnlyWhatIsTheSame(t *testing.T) {
	const width = 64
	for _, kernels := range kernel.Sets() {
		random, shared := rand.New(rand.NewPCG(1, 2)), open(t, kernels, 1)
		noise := func(data []float32) []float32 {
			for i := range data {
				data[i] = random.Float32() - 0.5
			}
			return data
		}
		weights := []*graph.Variable{graph.NewVariable("a", width, width, 4), graph.NewVariable("b", width, width, 4)}
		noise(weights[0].Data)
		noise(weights[1].Data)
		for i := range 200 {
			g, v := graph.New(), weights[random.IntN(2)]
			if i%50 == 49 {
				g.Assign(v, g.Read(v).Reverse(0))
				conformance.Evaluate(t, shared, g, nil)
				if err := shared.Pull(v); err != nil {
					t.Fatal(err)
				}
				continue
			}
			g.Fixed = true
			x, w := g.Input("x", 1, 8<<random.IntN(4), width), g.Read(v).Scale(float64(1+random.IntN(3)))
			w = []node{w, w.Swap(0, 1), w.Slice(2, 0, 3), w.Slice(2, 1, 4)}[random.IntN(4)]
			convolve := []func(x, weight, bias node, s spec) node{graph.Conv1D, graph.ConvTranspose1D}[random.IntN(2)]
			y := convolve(x, w, nil, spec{Stride: 1 + random.IntN(2), Padding: random.IntN(2)})
			inputs := map[string][]float32{"x": noise(make([]float32, x.Shape.Size()))}
			program, err := shared.Compile(g, y) // left open, so that its weights stay
			if err != nil {
				t.Fatal(err)
			}
			got, err := program.Run(inputs)
			if err != nil {
				t.Fatal(err)
			}
			conformance.Compare(t, fmt.Sprint("program ", i), got[0], conformance.Evaluate(t, open(t, kernels, 1), g, inputs, y)[0], 0)
		}
	}
}
