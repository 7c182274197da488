package compile_test

import (
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/compile"
)

// keptPerLayer returns how many tensors of a shape the arena grows by, for each layer of a network and its gradient.
func keptPerLayer(t *testing.T, size int, gradient func(layers int) graph.Value) float64 {
	bytes := func(layers int) int {
		x := gradient(layers)
		return compile.Arrange(lower(t, x.Graph(), x), func(b *compile.Buffer) int { return 4 * b.Size }).Bytes
	}
	return float64(bytes(120)-bytes(20)) / 100 / float64(4*size)
}

func TestALayerKeepsOnlyItsProductsOperands(t *testing.T) {
	const rows, width = 1000, 64
	kept := keptPerLayer(t, rows*width, func(layers int) graph.Value {
		g := graph.New()
		x, weight, gain := g.Input("x", rows, width), g.Input("weight", width, width), g.Input("gain", width)
		for i := range layers {
			random := graph.Random{Keys: g.Input("keys", rows)}.At(g.Scalar(float64(i)))
			x = random.Dropout(graph.MatMul(x, weight).Plus(1).Mul(gain).Tanh(), 0.5)
		}
		grads := graph.Grad(x.SumAll(), weight, gain)
		return grads[0].Add(grads[1])
	})
	if kept > 2.1 {
		t.Errorf("each layer keeps %.2f tensors; want the product's operand and its result", kept)
	}
}

func TestAScanKeepsNoMaskAndNoWideFeatures(t *testing.T) {
	const rows, narrow, wide = 100, 8, 256
	kept := keptPerLayer(t, rows*narrow, func(steps int) graph.Value {
		g := graph.New()
		up, down, loop := g.Input("up", narrow, wide), g.Input("down", wide, narrow), g.Scan(steps)
		first := g.Input("first", rows, narrow)
		h, random := loop.Carry(first), graph.Random{Keys: loop.Step(g.Input("keys", steps, rows))}
		loop.Next(h, graph.MatMul(random.Dropout(graph.MatMul(h, up).Tanh(), 0.5), down))
		return graph.Grad(loop.Final(h).SumAll(), first)[0]
	})
	if kept > 1.2 {
		t.Errorf("each step keeps %.2f times its state; want the state alone", kept)
	}
}
