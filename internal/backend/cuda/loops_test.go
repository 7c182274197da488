package cuda

import (
	"slices"
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/conformance"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/fakegpu"
	"github.com/syrinx-tts/syrinx/internal/compile"
)

func TestLoopsLaunchOnlyWhereRowsMeet(t *testing.T) {
	fakegpu.Install(t, 1)
	g := graph.New()
	memory, loop := g.Input("memory", 16, 40, 32), g.Scan(2)
	query := loop.Carry(g.Input("query", 16, 1, 32))
	weights := memory.Add(graph.MatMul(query, g.Input("weight", 32, 32))).Tanh().Sum(2).Softmax(1)
	loop.Next(query, graph.MatMul(weights.T(), memory))
	stack := loop.Stack(weights)
	launches := func() int {
		compiled, err := mustOpen(t, BF16).Compile(g, stack)
		must(t, err)
		steps := compiled.(*program).plan.Steps
		at := slices.IndexFunc(steps, func(s compile.Step) bool { _, ok := s.(*compile.Loop); return ok })
		return len(flatten(steps[at]))
	}
	if got := launches(); got != 1 {
		t.Errorf("a step that keeps to its row takes %d launches, want 1", got)
	}
	t.Setenv(debugVariable, "nomerge")
	if got := launches(); got < 6 {
		t.Errorf("with nomerge it takes %d launches, want one for each of its steps", got)
	}
}

func TestTransposedTaps(t *testing.T) {
	fakegpu.Install(t, 1)
	c := conformance.Case{In: shapes{{256, 256, 3}}, Op: func(in values) value { return in[0].T().Tanh() }}
	conformance.Check(t, mustOpen(t, FP32), c, conformance.Float32)
}
