package cuda

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/fakegpu"
	"github.com/syrinx-tts/syrinx/internal/compile"
)

func TestExchangeOverlapsUntilItIsNeeded(t *testing.T) {
	work, sum := &call{}, &compile.AllSum{}
	stages := cut([]compile.Step{work, sum, work, work, work, work}, [][]int{nil, {0}, {0}, {2}, {1, 3}, {1, 4}})
	var got [][2]int
	for _, s := range stages {
		got = append(got, [2]int{s.first, s.end})
	}
	if !slices.Equal(got, [][2]int{{0, 1}, {1, 2}, {2, 4}, {4, 6}}) || stages[2].waitFor != nil || stages[3].waitFor != stages[1] {
		t.Errorf("stages are %v", got)
	}
}

// randomOrder returns what each of so many steps must follow, and what it costs.
func randomOrder(random *rand.Rand, steps int) (after [][]int, costs []float64) {
	after = make([][]int, steps)
	for i := range after {
		for before := range i {
			if random.IntN(20) == 0 {
				after[i] = append(after[i], before)
			}
		}
		costs = append(costs, random.ExpFloat64())
	}
	return after, costs
}

func TestLanesKeepEveryDependency(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		after, costs := randomOrder(random, 60)
		s := &stage{first: random.IntN(5), end: len(after)}
		s.fill(after, costs, 1+random.IntN(laneCount))
		var lanes [laneCount]uint64
		done := make([]uint64, s.end) // the steps that have ended when each has
		for _, slot := range s.slots {
			for _, other := range slot.waits {
				lanes[slot.lane] |= done[other]
			}
			for _, before := range after[slot.step] {
				if before >= s.first && lanes[slot.lane]&(1<<before) == 0 {
					t.Fatalf("step %d may overtake %d", slot.step, before)
				}
			}
			lanes[slot.lane] |= 1 << slot.step
			done[slot.step] = lanes[slot.lane]
		}
		if len(s.slots) != s.end-s.first || slices.Contains(done[s.first:], 0) {
			t.Fatalf("steps %d to %d have the slots %v", s.first, s.end, s.slots)
		}
	}
}

func TestLivesShareMemoryOnlyInTurn(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		after, costs := randomOrder(random, 40)
		lives := make([]*life, 60)
		for i := range lives {
			first := random.IntN(len(after))
			lives[i] = &life{
				buffers: []*compile.Buffer{{}}, bytes: 1 + random.IntN(30), steps: []int{first, first + random.IntN(len(after)-first)},
				input: random.IntN(10) == 0, output: random.IntN(10) == 0,
			}
		}
		layout := spreadOut(lives, after, costs, 1+random.IntN(800))
		endsBefore := func(a, b *life) bool { return !a.output && !b.input && a.steps[1] < b.steps[0] }
		for i, a := range lives {
			at := layout.Offsets[a.buffers[0]]
			if at < 0 || at+a.bytes > layout.Bytes {
				t.Fatalf("%+v is at %d of %d", a, at, layout.Bytes)
			}
			for _, b := range lives[:i] {
				other := layout.Offsets[b.buffers[0]]
				if at < other+b.bytes && other < at+a.bytes && !endsBefore(a, b) && !endsBefore(b, a) {
					t.Fatalf("%+v at %d overlaps %+v at %d", a, at, b, other)
				}
			}
		}
	}
}

func TestIndependentProductsOverlapIfThereIsRoom(t *testing.T) {
	fakegpu.Install(t, 1)
	t.Setenv(fakegpu.Dry, "1")
	chain := func() float64 {
		g := graph.New()
		x, y := g.Input("x", 64, 64), g.Input("y", 64, 64)
		for range 5 {
			x, y = graph.MatMul(x, x), graph.MatMul(y, y)
		}
		d := mustOpen(t, FP32)
		defer d.Close()
		compiled, err := d.Compile(g, x, y)
		must(t, err)
		p, products := compiled.(*program), []float64{}
		for _, step := range p.plan.Steps {
			if products = append(products, 0); p.describe(step).FLOP >= 64*64*64 {
				products[len(products)-1] = 1
			}
		}
		return longestChain(p.schedule(laneCount), products)
	}
	if got := chain(); got != 5 {
		t.Errorf("%v products run in turn, want 5", got)
	}
	t.Setenv(fakegpu.Memory, "40000000") // one workspace
	if got := chain(); got != 10 {
		t.Errorf("in little memory %v products run in turn, want 10", got)
	}
}
