package compile

import (
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
)

// view returns where n's elements are, after adding the steps that compute them.
func (l *lowering) view(n graph.Value) View {
	var in View
	if len(n.In) > 0 {
		in = l.views[n.In[0]]
	}
	switch n.Op {
	case graph.OpInput:
		b := &Buffer{Kind: Input, Size: n.Shape.Size(), Name: n.Attr.(string), Exact: true}
		l.plan.Inputs = append(l.plan.Inputs, b)
		return Whole(b, n.Shape...)
	case graph.OpConst:
		b := &Buffer{Kind: Constant, Size: n.Shape.Size(), Data: n.Attr.([]float32), Fixed: true, Exact: true}
		return Whole(b, n.Shape...)
	case graph.OpDetach:
		return in
	case graph.OpReshape:
		if v, ok := in.Reshaped(n.Shape...); ok {
			return v
		}
		return l.dense(n.In[0], n.Shape...)
	case graph.OpBroadcast:
		return in.broadcast(n.Shape)
	case graph.OpTranspose:
		return in.Transposed(n.Attr.([]int)...)
	case graph.OpSlice:
		s := n.Attr.(graph.SliceSpec)
		return in.Sliced(s.Axis, s.Start, n.Shape[s.Axis])
	case graph.OpReverse:
		return in.reversed(n.Attr.(int))
	case graph.OpStep:
		return in.stepwise()
	case graph.OpFinal:
		return l.views[n.Attr.(graph.Value)]
	case graph.OpConcat:
		return l.concat(n)
	case graph.OpAllSum:
		if l.Workers <= 1 {
			return in
		}
	}
	out := fresh(n)
	if n.Op == graph.OpConvWeight {
		out = l.inWeightOrder(out)
	}
	l.emit(n, l.step(n, out))
	return out
}

func (l *lowering) step(n graph.Value, out View) Step {
	origin, a, b := originOf(n), n.In[0], n.In[len(n.In)-1]
	switch n.Op {
	case graph.OpMap:
		var args []View
		for _, x := range n.In {
			args = append(args, l.views[x])
		}
		return apply(origin, n.Attr.(graph.Fn), out, args...)
	case graph.OpReduce:
		var m Map
		result := m.load(l.views[a])
		return &Reduce{origin, n.Attr.(graph.ReduceSpec), a.Shape, m.In, m.Terms, result, out}
	case graph.OpMatMul:
		out, _ = out.Reshaped(batchOfMatrices(n.Shape)...)
		return &MatMul{Product{Origin: origin, Out: out}, l.matrix(a), l.matrix(b)}
	case graph.OpConv, graph.OpConvInput:
		return &Conv{Product{Origin: origin, Out: out}, n.Attr.(graph.ConvSpec), n.Op, l.dense(a, a.Shape...), l.weight(b)}
	case graph.OpConvWeight:
		x, y := l.dense(a, a.Shape...), l.dense(b, b.Shape...)
		return &Conv{Product{Origin: origin, Out: out}, n.Attr.(graph.ConvSpec), n.Op, x, y}
	case graph.OpGather, graph.OpScatter:
		width := n.Dim(-1)
		out, _ = out.Reshaped(n.Shape.Size()/width, width)
		return &Gather{origin, n.Op == graph.OpScatter, l.dense(a, a.Shape.Size()/width, width), l.dense(b, b.Shape.Size()), out}
	case graph.OpSTFT, graph.OpSTFTAdjoint:
		return l.stft(n, out)
	case graph.OpHost:
		return l.host(n, out)
	}
	return &AllSum{origin, l.dense(a, a.Shape...), out}
}

// apply returns the Map of one primitive.
func apply(origin Origin, fn graph.Fn, out View, args ...View) *Map {
	m, term := &Map{Origin: origin, Shape: out.Shape, Out: []View{out}}, Term{Kind: Apply, Fn: fn}
	for _, arg := range args {
		term.Args = append(term.Args, m.load(arg))
	}
	m.Results = []int{m.add(term)}
	return m
}

func (l *lowering) concat(n graph.Value) View {
	out, axis, start := fresh(n), n.Attr.(int), 0
	var copies []*Map
	for _, part := range n.In {
		copies = append(copies, Copy(originOf(n), out.Sliced(axis, start, part.Shape[axis]), l.views[part]))
		start += part.Shape[axis]
	}
	// A Map fuses into its first reader, which must not be the edge of a reflection.
	slices.SortStableFunc(copies, func(a, b *Map) int { return b.Shape[axis] - a.Shape[axis] })
	for _, m := range copies {
		l.emit(n, m)
	}
	return out
}

func fresh(n graph.Value) View {
	return Whole(&Buffer{Size: n.Shape.Size(), Exact: n.Exact}, n.Shape...)
}

// dense returns x's elements in row-major order, in a shape of the same size.
func (l *lowering) dense(x graph.Value, shape ...int) View {
	v := l.views[x]
	if !v.Dense() {
		v = l.copied(copyKey{x, false}, fresh(x))
	}
	v.Shape, v.Strides = shape, rowMajor(shape)
	return v
}

func (l *lowering) weight(x graph.Value) View {
	v, wanted := l.views[x], l.inWeightOrder(fresh(x))
	if !sameStrides(v.Shape, v.Strides, wanted.Strides) {
		return l.copied(copyKey{x, true}, wanted)
	}
	v.Strides = wanted.Strides
	return v
}

func (l *lowering) inWeightOrder(v View) View {
	stride := 1
	for _, axis := range slices.Backward(l.WeightOrder) {
		v.Strides[axis] = stride
		stride *= v.Shape[axis]
	}
	return v
}

func (l *lowering) copied(key copyKey, to View) View {
	if _, ok := l.copies[key]; !ok {
		from := l.views[key.node]
		// A copy is as precise as its source, but for weights, which products read.
		to.Buffer.Exact = to.Buffer.Exact || !key.reordered && from.Buffer.Exact
		l.emit(key.node, Copy(originOf(key.node), to, from))
		l.copies[key] = to
	}
	return l.copies[key]
}

// matrix returns x as a batch of matrices with the strides that MatMul promises.
func (l *lowering) matrix(x graph.Value) View {
	shape := batchOfMatrices(x.Shape)
	v, _ := l.views[x].Reshaped(shape...)
	rows, columns, strides := shape[1], shape[2], v.Strides
	// The stride of an axis of length 1 is free to choose.
	if columns == 1 {
		strides[2] = 1
	}
	if rows == 1 {
		if strides[1] = 1; strides[2] == 1 {
			strides[1] = columns
		}
	}
	if shape[0] == 1 {
		strides[0] = 0
	}
	if strides[0] >= 0 && (strides[2] == 1 && strides[1] >= columns || strides[1] == 1 && strides[2] >= rows) {
		return v
	}
	return l.dense(x, shape...)
}

func batchOfMatrices(shape graph.Shape) graph.Shape {
	if len(shape) == 2 {
		return graph.Shape{1, shape[0], shape[1]}
	}
	return shape
}
