package nn

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/syrinx-tts/syrinx/graph"
)

// OptimizerParams is a config's optimizer_params. A nil field takes the
// optimiser's own default.
type OptimizerParams struct {
	Betas       []float64  `json:"betas"`
	Eps         *float64   `json:"eps"`
	WeightDecay *float64   `json:"weight_decay"`
	Lookahead   *Lookahead `json:"lookahead"`
}

// Optimizer is Adam or one of its relatives, with clipping, over some parameters.
type Optimizer struct {
	// Params are those that it trains, in the order of an Update's gradients.
	Params []*Param

	method                   method
	beta1, beta2, eps, decay float64
	clip                     float64
	means, squares           []*Param
	counts                   *graph.Variable // updates made, per parameter
	lookahead                *lookahead      // or nil
}

// maxBeta keeps the table of coefficients, which ends once they settle, short.
const maxBeta = 0.99999

// CheckOptimizer reports what NewOptimizer would refuse.
func CheckOptimizer(name string, settings OptimizerParams) error {
	_, err := NewOptimizer(name, settings, 0, nil)
	return err
}

// NewOptimizer returns the named optimiser for those of params that are not
// buffers. It scales their gradients down to a joint norm of clip, if that is positive.
func NewOptimizer(name string, settings OptimizerParams, clip float64, params []*Param) (*Optimizer, error) {
	m, ok := methods[strings.ToLower(name)]
	if strings.EqualFold(name, "Lookahead") {
		return nil, fmt.Errorf("optimizer is %q, which goes round another; use %s, and set optimizer_params.lookahead to {}", name, methodNames)
	} else if !ok {
		return nil, fmt.Errorf("optimizer is %q; use %s", name, methodNames)
	}
	o := &Optimizer{method: m, clip: clip, eps: or(settings.Eps, m.eps), decay: or(settings.WeightDecay, m.decay)}
	betas := settings.Betas
	if betas == nil {
		betas = []float64{0.9, 0.999}
	}
	switch {
	case len(betas) != 2 || slices.Min(betas) < 0 || slices.Max(betas) > maxBeta:
		return nil, fmt.Errorf("optimizer_params.betas is %v; give two numbers from 0 to %v", betas, maxBeta)
	case !(o.eps > 0):
		return nil, fmt.Errorf("optimizer_params.eps is %v; it must be above 0", o.eps)
	case o.decay < 0:
		return nil, fmt.Errorf("optimizer_params.weight_decay is %v; it must not be negative", o.decay)
	}
	o.beta1, o.beta2 = betas[0], betas[1]
	o.Params = slices.DeleteFunc(slices.Clone(params), func(p *Param) bool { return p.Buffer })
	o.means, o.squares = moments("exp_avg", 0, o.Params), moments("exp_avg_sq", m.firstSpread, o.Params)
	o.counts = graph.NewVariable("optimizer.step", len(o.Params))
	var err error
	if settings.Lookahead != nil {
		o.lookahead, err = newLookahead(settings.Lookahead, o.Params)
	}
	return o, err
}

func or[T any](value *T, otherwise T) T {
	if value == nil {
		return otherwise
	}
	return *value
}

// moments returns state of each parameter's shape, full of the first value.
func moments(kind string, first float32, params []*Param) []*Param {
	list := make([]*Param, len(params))
	for i, p := range params {
		list[i] = &Param{Variable: *graph.NewVariable("optimizer."+kind+"."+p.Name, p.Shape...), Buffer: true}
		if first != 0 { // untouched pages of zeros take no memory
			Constant(float64(first))(nil, list[i].Data)
		}
	}
	return list
}

// parts returns the state that has the parameters' shapes, and that with a number for each.
func (o *Optimizer) parts() (moments []*Param, counters []*graph.Variable) {
	moments, counters = slices.Concat(o.means, o.squares), []*graph.Variable{o.counts}
	if o.lookahead != nil {
		return append(moments, o.lookahead.slow...), append(counters, o.lookahead.rounds)
	}
	return moments, counters
}

// Variables returns the optimiser's state on the device, for Push and Pull.
func (o *Optimizer) Variables() []*graph.Variable {
	moments, counters := o.parts()
	return append(Variables(moments), counters...)
}

// State returns the host's copy of Variables, under the names it is saved by.
func (o *Optimizer) State() []*Param {
	state, counters := o.parts()
	for _, counter := range counters {
		for i, p := range o.Params {
			count := graph.Variable{Name: counter.Name + "." + p.Name, Shape: graph.Shape{1}, Data: counter.Data[i : i+1]}
			state = append(state, &Param{Variable: count, Buffer: true})
		}
	}
	return state
}

// Update is what an optimiser needs for one update.
type Update struct {
	// Grads has a gradient for each of Params, nil where there is none, and at least one.
	Grads []graph.Value
	// Used may have, for each of Params, a scalar that is above 0 on the steps
	// whose batch used the parameter. Nil means on every step.
	Used []graph.Value
	Rate graph.Value
	// If, unless it is nil, is a scalar that is 1 when the update is to be made and 0 when not.
	If graph.Value
}

// Apply adds an update to the graph, and returns the unclipped norm of the
// gradients. A parameter without a gradient, or an unused one, is left alone,
// with its moments and its count; so are all if the norm is not finite.
func (o *Optimizer) Apply(u Update) (norm graph.Value) {
	g := u.Rate.Graph()
	defer g.Scope("optimizer")()
	defer g.Exact()()
	norm = graph.SumOfSquares(slices.DeleteFunc(slices.Clone(u.Grads), func(x graph.Value) bool { return x == nil })...).Sqrt()
	scale := g.Scalar(1)
	if o.clip > 0 {
		scale = g.Scalar(o.clip).Div(norm.Plus(1e-6)).Min(scale)
	}
	due, counts, table := u.due(norm), g.Read(o.counts), o.table(g)
	coefficients := graph.Gather(table, counts.Min(g.Scalar(float64(table.Dim(0)-1))))
	column := func(i int) graph.Value { return coefficients.Slice(1, i, i+1) }
	f := factors{
		due: due, momentum: column(0).Mul(u.Rate), adaptive: column(1).Mul(u.Rate), root: column(2),
		shrink: u.Rate.Scale(o.decay).OneMinus(),
	}
	if o.lookahead != nil {
		f.begins, f.ends = o.lookahead.advance(due)
	}
	for i, grad := range u.Grads {
		if grad != nil {
			o.updateOne(i, grad.Mul(scale), f)
		}
	}
	g.Assign(o.counts, counts.Add(due))
	return norm
}

// due returns a vector with 1 for each parameter that is updated, and 0 for the others.
func (u Update) due(norm graph.Value) graph.Value {
	g, reached := norm.Graph(), make([]float32, len(u.Grads))
	for i, grad := range u.Grads {
		if grad != nil {
			reached[i] = 1
		}
	}
	due := g.Const(reached, len(reached)).Mul(norm.Finite())
	if u.If != nil {
		due = due.Mul(u.If)
	}
	if u.Used == nil {
		return due
	}
	used := make([]graph.Value, len(u.Used))
	for i, flag := range u.Used {
		used[i] = cmp.Or(flag, g.Scalar(1)).Reshape(1)
	}
	return due.Masked(g.Scalar(0).Less(graph.Concat(0, used...)))
}

// factors have a number for each parameter, but for the scalar shrink.
type factors struct{ due, momentum, adaptive, root, begins, ends, shrink graph.Value }

func (o *Optimizer) updateOne(i int, grad graph.Value, f factors) {
	g := grad.Graph()
	own := func(x graph.Value) graph.Value { return x.Slice(0, i, i+1).Reshape() }
	set := func(param *Param, next graph.Value) {
		g.Assign(&param.Variable, graph.Select(own(f.due), next, param.Value(g)))
	}
	p := o.Params[i].Value(g)
	if o.decay > 0 && o.method.coupledDecay {
		grad = grad.Add(p.Scale(o.decay))
	} else if o.decay > 0 {
		p = p.Mul(f.shrink)
	}
	mean := average(o.means[i].Value(g), grad, o.beta1)
	square := o.method.spread(o, o.squares[i].Value(g), grad, mean)
	p = p.Sub(mean.Mul(own(f.adaptive).Div(square.Sqrt().Mul(own(f.root)).Plus(o.eps)).Add(own(f.momentum))))
	if o.lookahead != nil {
		var slow graph.Value
		slow, p = o.lookahead.follow(i, o.Params[i].Value(g), p, own(f.begins), own(f.ends))
		set(o.lookahead.slow[i], slow)
	}
	set(o.means[i], mean)
	set(o.squares[i], square)
	set(o.Params[i], p)
}

// table has the method's coefficients for each count of earlier updates, until
// float32 sees no more change. RAdam's cannot be computed in float32.
func (o *Optimizer) table(g *graph.Graph) graph.Value {
	rows := int(24/(1-max(o.beta1, o.beta2))) + 1
	data := make([]float32, 0, 3*rows)
	for t := range rows {
		momentum, adaptive, root := o.method.coefficients(o.beta1, o.beta2, float64(t+1))
		data = append(data, float32(momentum), float32(adaptive), float32(root))
	}
	return g.Const(data, rows, 3)
}
