package kernel_test

import (
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda"
)

// A mixer makes a value from two of the same shape.
type mixer func(a, b value) value

// mixers starts with a convolution. The others absorb into one, or must not.
func mixers(g randomGraph, batch, length, width int) []mixer {
	convolve := func(a, _ value) value {
		groups, dilation := g.pick(1, 1, 2, 8), g.pick(1, 2)
		spec := graph.ConvSpec{Groups: groups, Dilation: dilation, Padding: dilation}
		return graph.Conv1D(a, g.input(width, width/groups, 3), g.input(width), spec)
	}
	return []mixer{
		convolve,
		func(a, b value) value { return convolve(a, b).Add(b) },
		func(a, b value) value {
			spec := graph.ConvSpec{Stride: g.pick(2, 3), Padding: g.pick(0, 1)}
			up := graph.ConvTranspose1D(a.Slice(1, 0, length/spec.Stride), g.input(width, width, 2*spec.Stride), g.input(width), spec)
			return up.Slice(1, 0, length).Add(b)
		},
		func(a, b value) value {
			gate := graph.Conv1D(a, g.input(2*width, width, 1), nil, graph.ConvSpec{}).Add(graph.Concat(2, b, a)).Split(2, 2)
			return gate[0].Max(gate[1])
		},
		func(a, b value) value { return a.Mul(g.input(batch, 1, width)).Add(b.Reverse(g.pick(0, 1, 2))) },
		func(a, b value) value { return graph.Concat(2, a.Split(2, 2)[1], b.Split(2, 2)[0]) },
		func(a, b value) value { return graph.Concat(1, a.Slice(1, 1, length), b.Slice(1, 0, 1)) },
		func(a, b value) value { return a.Reshape(batch, width, length).T().Add(b) },
		func(a, b value) value { return a.Sub(b.Largest(g.pick(1, 2))) },
	}
}

// tangledLayers wires convolutions and other steps at random, and ends with a strided layer's gradients.
func tangledLayers(g randomGraph) (outputs values) {
	batch, length, width := g.pick(1, 2, 3), g.pick(6, 42, 150), g.pick(16, 32, 48)
	all, pool := mixers(g, batch, length, width), values{g.input(batch, length, width), g.input(batch, length, width)}
	for range 6 {
		y := all[g.random.IntN(len(all))](pool[len(pool)-g.pick(1, 1, 2)], pool[g.random.IntN(len(pool))])
		if pool = append(pool, y.Min(g.Scalar(1)).Max(g.Scalar(-1))); g.pick(0, 0, 1) == 1 {
			outputs = append(outputs, y)
		}
	}
	spec := graph.ConvSpec{Stride: g.pick(1, 2, 4), Groups: g.pick(1, 2), Padding: 2}
	weight, bias := g.input(width, width/spec.Groups, 5), g.input(width)
	// Only between two products is a gradient in bfloat16, which lets the weight's kernel sum it for the bias.
	y := graph.Conv1D(graph.Conv1D(pool[len(pool)-1], weight, bias, spec), g.input(16, width, 1), nil, graph.ConvSpec{})
	return append(outputs, graph.Grad(y.Mul(g.input(y.Shape...)).SumAll(), weight, bias)...)
}

func TestGPUTangledConvolutions(t *testing.T) {
	onGPU(t, cuda.BF16, func(t *testing.T, device graph.Device) { checkExactly(t, device, 12, tangledLayers) })
}
