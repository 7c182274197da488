package graph_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/conformance"
	"github.com/syrinx-tts/syrinx/internal/backend/ref"
	"github.com/syrinx-tts/syrinx/internal/collective"
)

func evaluate(t *testing.T, outputs ...graph.Value) []float32 {
	t.Helper()
	return slices.Concat(conformance.Evaluate(t, ref.New(collective.Solo()), outputs[0].Graph(), nil, outputs...)...)
}

func expect(t *testing.T, want []float32, outputs ...graph.Value) {
	t.Helper()
	conformance.Compare(t, "result", evaluate(t, outputs...), want, 1e-6)
}

func TestMistakesAreReportedWithTheirLayer(t *testing.T) {
	for want, build := range map[string]func(x graph.Value){
		"do not broadcast":  func(x graph.Value) { x.Add(x.T()) },
		"cannot reshape":    func(x graph.Value) { x.Reshape(4, -1) },
		"has no axis 2":     func(x graph.Value) { x.Sum(2) },
		"cannot take":       func(x graph.Value) { x.Slice(1, 1, 4) },
		"empty shape":       func(x graph.Value) { x.Slice(1, 2, 2) },
		"cannot multiply":   func(x graph.Value) { graph.MatMul(x, x) },
		"cannot convolve":   func(x graph.Value) { graph.Conv1D(x, x, nil, graph.ConvSpec{}) },
		"cannot reflect":    func(x graph.Value) { x.PadReflect(1, 3, 0) },
		"cannot join":       func(x graph.Value) { graph.Concat(0, x, x.T()) },
		"has shape [-1 2]":  func(x graph.Value) { x.Graph().Read(graph.NewVariable("w", -1, 2)) },
		"a loss is one":     func(x graph.Value) { graph.Grad(x, x) },
		"another graph":     func(x graph.Value) { x.Add(graph.New().Scalar(1)) },
		"cannot step":       func(x graph.Value) { x.Graph().Scan(3).Step(x) },
		"cannot take shape": func(x graph.Value) { l := x.Graph().Scan(2); l.Next(l.Carry(x), x.T()) },
		"outside the step":  func(x graph.Value) { l := x.Graph().Scan(2); y := l.Step(x).Tanh(); l.Stack(y); y.Exp() },
	} {
		g := graph.New()
		x := g.Input("x", 2, 3)
		end := g.Scope("encoder.conv")
		build(x)
		end()
		// Building goes on after a mistake, without panics and without hiding it.
		bad := x.Tanh()
		graph.Grad(graph.MatMul(bad.Softmax(1).Repeat(1, 2).Pad(0, 1, 1), bad.T()).Split(0, 2)[1].SumAll(), x)
		if err := g.Err(); err == nil || !strings.HasPrefix(err.Error(), "encoder.conv: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %q in encoder.conv", err, want)
		}
	}
}

func TestLayoutOps(t *testing.T) {
	g := graph.New()
	x := g.Iota(4)
	expect(t, []float32{2, 1, 0, 1, 2, 3, 2}, x.PadReflect(0, 2, 1))
	expect(t, []float32{0, 0, 1, 1, 2, 2, 3, 3}, x.Repeat(0, 2))
	expect(t, []float32{0, 2, 1, 3, 1, 5}, x.Reshape(2, 2).T(), x.Reshape(2, 2).Sum(1))
}

func TestEqualOpsAreOneNode(t *testing.T) {
	g := graph.New()
	build := func() graph.Value { return g.Input("x", 3).Mul(g.Const([]float32{1, 2, 3}, 3)).Tanh() }
	if first := build(); first != build() {
		t.Error("the same computation gave two nodes")
	}
}

// The next five tests each cover a way in which Gorgonia gives wrong gradients or none.

func TestSecondLossGetsItsOwnGradient(t *testing.T) {
	g := graph.New()
	x := g.Scalar(3)
	shared := x.Square()
	expect(t, []float32{12, 30}, graph.Grad(shared.Scale(2), x)[0], graph.Grad(shared.Scale(5), x)[0])
}

func TestManyLikeSumsStayApart(t *testing.T) {
	g := graph.New()
	var leaves, terms []graph.Value
	var want []float32
	for i := range 2000 {
		x := g.Scalar(float64(i + 1))
		leaves, terms, want = append(leaves, x), append(terms, x.Square()), append(want, float32(2*i+2))
	}
	conformance.Compare(t, "gradients", evaluate(t, graph.Grad(graph.Total(terms...), leaves...)...), want, 0)
}

func TestEachOutputOfAScanCarriesItsOwnGradient(t *testing.T) {
	g := graph.New()
	factor := g.Scalar(2)
	loop := g.Scan(3)
	power := loop.Carry(g.Scalar(1))
	loop.Next(power, power.Mul(factor))
	// 10·(1 + f + f²) + f³
	loss := loop.Stack(power).SumAll().Scale(10).Add(loop.Final(power))
	expect(t, []float32{78, 62}, loss, graph.Grad(loss, factor)[0])
}

func TestUnreachedValuesHaveNoGradient(t *testing.T) {
	g := graph.New()
	used, idle, detached, compared, discarded := g.Scalar(1), g.Scalar(2), g.Scalar(3), g.Scalar(4), g.Scalar(5)
	loop := g.Scan(2)
	kept, unread := loop.Carry(used), loop.Carry(used)
	loop.Next(kept, kept.Mul(detached.Detach()).Mul(used.Less(compared)))
	loop.Next(unread, unread.Mul(discarded))
	grads := graph.Grad(loop.Final(kept), used, idle, detached, compared, discarded)
	if i := slices.IndexFunc(grads[1:], func(x graph.Value) bool { return x != nil }); i >= 0 {
		t.Errorf("unreached value %d has a gradient", i+1)
	}
	expect(t, []float32{9}, grads[0])
	if grad := graph.Grad(used.Exp(), idle)[0]; grad != nil || g.Err() != nil {
		t.Errorf("a loss that reaches nothing gives %v, %v", grad, g.Err())
	}
}

func TestValuesThatShareAnExchangeStayApart(t *testing.T) {
	g := graph.New()
	a, b, c := g.Scalar(2), g.Scalar(3), g.Scalar(4)
	sums := graph.AllSum(a.Square(), b.Square(), c.Square(), a.Detach(), a.Less(b))
	loss := graph.Total(sums[0], sums[2], sums[3])
	grads := graph.Grad(loss, a, b, c)
	if grads[1] != nil {
		t.Error("a value that is only logged has a gradient")
	}
	expect(t, []float32{4, 8}, grads[0], grads[2])
	if i := graph.CutOff(loss, []graph.Value{sums[0], sums[4], sums[3]}, []graph.Value{a, b, c}); i != 2 {
		t.Errorf("term %d is called cut off, want 2", i)
	}
}

func TestSumOfSquaresCountsEachValueOnce(t *testing.T) {
	g := graph.New()
	sums := graph.AllSum(g.Iota(3), g.Scalar(3), g.Iota(5).Reshape(5, 1))
	expect(t, []float32{44, 39, 53 + 1<<17}, graph.SumOfSquares(sums...), graph.SumOfSquares(sums[1:]...),
		graph.SumOfSquares(sums[2], sums[1], sums[0], sums[1], g.Scalar(1).Broadcast(1<<17)))
}

func TestGradientGraphsAreBuiltInOneOrder(t *testing.T) {
	listing := func(c conformance.Case) (text string) {
		_, outputs := c.Graph()
		for _, n := range graph.Needed(outputs...) {
			text += fmt.Sprintln(n.ID, n.Order, n.Op, n.Shape)
		}
		return text
	}
	for _, c := range conformance.Cases() {
		if first, second := listing(c), listing(c); first != second {
			t.Errorf("%s differs from one build to the next", c.Name)
		}
	}
}

func TestWeightGradientOfAScanIsOneProduct(t *testing.T) {
	g := graph.New()
	weight := g.Input("weight", 64, 64)
	loop := g.Scan(50)
	h := loop.Carry(g.Input("first", 4, 64))
	loop.Next(h, graph.MatMul(h, weight.T()).Tanh())
	for _, n := range graph.Needed(graph.Grad(loop.Stack(h).SumAll(), weight)...) {
		if n.Op == graph.OpMatMul && n.Loop != nil && slices.Equal(n.Shape, weight.Shape) {
			t.Error("the weight's gradient is computed on every step")
		}
	}
}

// scanGradient returns the nodes of the gradient of a scan whose step is cheap to compute again: a number
// is spread over a wide input, and folded back into one.
func scanGradient(fold func(wide graph.Value) graph.Value) []graph.Value {
	g := graph.New()
	first, loop := g.Input("first", 1), g.Scan(3)
	state := loop.Carry(first)
	loop.Next(state, fold(state.Mul(g.Input("wide", 1<<50))))
	return graph.Needed(graph.Grad(loop.Final(state).SumAll(), first)...)
}

func stacksAWideValue(nodes []graph.Value) bool {
	return slices.ContainsFunc(nodes, func(n graph.Value) bool { return n.Op == graph.OpStack && n.Dim(-1) > 1 })
}

// There are 2⁴⁰ paths through this step, so recalling along each would never end.
func TestAScansGradientRebuildsEachValueOnce(t *testing.T) {
	if stacksAWideValue(scanGradient(func(x graph.Value) graph.Value {
		for range 40 {
			x = x.Tanh().Mul(x)
		}
		return x.Sum(0)
	})) {
		t.Error("a value that one number gives is kept for every step")
	}
}

func TestAScansGradientSeesAMaximumsOwnCandidates(t *testing.T) {
	if !stacksAWideValue(scanGradient(func(x graph.Value) graph.Value { return x.Plus(1).Reverse(0).Largest(0) })) {
		t.Error("the candidates are computed again, so none of them need equal the maximum")
	}
}

func TestRandomNumbersIgnorePaddingAndPlaceInBatch(t *testing.T) {
	g := graph.New()
	small := graph.Random{Keys: g.Const([]float32{77}, 1)}.Fork("layer").Normal(1, 5, 3)
	large := graph.Random{Keys: g.Const([]float32{9, 77}, 2)}.Fork("layer").Normal(2, 8, 4)
	expect(t, evaluate(t, small), large.Slice(0, 1, 2).Slice(1, 0, 5).Slice(2, 0, 3))
}

func TestRandomNumbersAreNormalAndUncorrelated(t *testing.T) {
	g := graph.New()
	random := graph.Random{Keys: g.Iota(4)}
	x := random.Normal(4, 5000, 2)
	mean := func(x graph.Value) graph.Value { return x.Mean(0, 1, 2) }
	neighbours := func(axis int) graph.Value {
		return mean(x.Slice(axis, 1, x.Dim(axis)).Mul(x.Slice(axis, 0, x.Dim(axis)-1)))
	}
	for i, deviation := range evaluate(t, mean(x), mean(x.Square()).Plus(-1), mean(x.Square().Square()).Scale(1.0/3).Plus(-1),
		neighbours(0), neighbours(1), neighbours(2), mean(x.Mul(random.Fork("other").Normal(4, 5000, 2))),
		mean(random.Dropout(g.Scalar(1).Broadcast(4, 5000, 2), 0.3)).Plus(-1)) {
		if math.Abs(float64(deviation)) > 0.04 {
			t.Errorf("statistic %d is off by %g", i, deviation)
		}
	}
}
