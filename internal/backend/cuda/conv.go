package cuda

import (
	"cmp"
	"fmt"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/kernel"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/nv"
	"github.com/syrinx-tts/syrinx/internal/compile"
)

// weightOrder stores a convolution's weight as [out, kernel, in], which is what cuDNN calls NHWC.
var weightOrder = []int{0, 2, 1}

const maxConvWorkspace = 512 << 20

// conv gives a narrow convolution in bfloat16 to a generated tensor-core kernel. Of the others, a 1x1 one goes to
// matMul, and one with enough channels to cuDNN. Nests take the rest, and whatever cuDNN cannot do deterministically.
func (r *router) conv(c *compile.Conv) ([]compile.Step, error) {
	if steps := r.convOnTensorCores(c); steps != nil {
		return steps, nil
	}
	_, w, _ := c.Operands()
	if w.Shape[2] == 1 && c.Stride == 1 && c.Padding == 0 && c.Groups == 1 {
		return r.matMul(asMatMul(c))
	}
	// cuDNN has a fixed cost for each group, which only wider groups repay.
	if !r.debug.noDNN && min(w.Shape[0]/c.Groups, w.Shape[1]) >= wide*min(c.Groups, 2) {
		if steps, err := r.convByDNN(c); steps != nil || err != nil {
			return steps, err
		}
	}
	if c.Op != graph.OpConvWeight {
		r.note(c.Origin, c.A, c.Out)
	}
	return asSteps(kernel.FromConv(c)), nil
}

func asMatMul(c *compile.Conv) *compile.MatMul {
	x, w, y := c.Operands()
	matrix := func(v compile.View, columns int) compile.View {
		rows := v.Shape.Size() / columns
		v.Shape, v.Strides = graph.Shape{1, rows, columns}, []int{0, columns, 1}
		return v
	}
	x, w, y = matrix(x, x.Shape[2]), matrix(w, x.Shape[2]), matrix(y, y.Shape[2])
	m := &compile.MatMul{Product: c.Product}
	switch c.Op {
	case graph.OpConv:
		m.Out, m.A, m.B = y, x, w.Transposed(0, 2, 1)
	case graph.OpConvInput:
		m.Out, m.A, m.B = x, y, w
	default:
		m.Out, m.A, m.B = w, y.Transposed(0, 2, 1), x
	}
	return m
}

// convByDNN returns no steps if cuDNN cannot do the convolution.
func (r *router) convByDNN(c *compile.Conv) ([]compile.Step, error) {
	if err := r.needDNN(); err != nil {
		return nil, err
	}
	x, w, y := c.Operands()
	half := r.allowsHalf(c.Origin)
	plan, err := r.convPlan(convProblem{c.ConvSpec, c.Op, [3]int(x.Shape), [3]int(w.Shape), [3]int(y.Shape), half})
	if err != nil || !plan.found {
		return nil, err
	}
	in := []compile.View{c.A, c.B}
	if c.Op == graph.OpConvInput {
		in = []compile.View{w, y}
	}
	lib := r.dnn
	return r.library(&call{
		Origin: c.Origin, library: "cuDNN", computes: c, in: in, out: c.Out, half: half, halfOut: half,
		run: func(s nv.Stream, at []nv.Ptr, _ bool) error {
			if err := lib.SetStream(lib.handle, s); err != nil {
				return err
			}
			one, zero := float32(1), float32(0)
			return plan.convolve(lib.handle, &one, plan.a, at[0], plan.b, at[1], plan.conv,
				plan.algo, at[3], plan.workspace, &zero, plan.out, at[2])
		},
	}, int(plan.workspace))
}

type dnn struct {
	*nv.DNN
	handle uintptr
	plans  map[convProblem]*convPlan
}

type convProblem struct {
	graph.ConvSpec
	op      graph.Op
	x, w, y [3]int
	half    bool
}

type convPlan struct {
	a, b, conv, out uintptr // descriptors
	convolve        nv.DNNConvolve
	found           bool
	algo            int32
	workspace       uint64
}

func (d *Device) needDNN() error {
	if d.dnn != nil {
		return nil
	}
	if err := d.needBlas(); err != nil {
		return err
	}
	lib, err := nv.LoadDNN()
	if err != nil {
		return err
	}
	n := &dnn{DNN: lib, plans: map[convProblem]*convPlan{}}
	if err := n.Create(&n.handle); err != nil {
		return fmt.Errorf("%w; check that cuDNN was built for the same CUDA as cuBLAS, and for no newer one than the driver", err)
	}
	d.atClose(func() error { return n.Destroy(n.handle) })
	d.dnn = n
	return nil
}

// convPlan takes the first direct and deterministic algorithm that cuDNN's heuristics suggest. Timing them instead
// would let the rounding differ between runs.
func (d *Device) convPlan(p convProblem) (*convPlan, error) {
	lib := d.dnn
	if plan := lib.plans[p]; plan != nil {
		return plan, nil
	}
	x, w, y, conv, err := d.describeConv(p)
	if err != nil {
		return nil, err
	}
	plan := &convPlan{a: x, b: w, conv: conv, out: y, convolve: lib.Forward}
	suggest, workspace := lib.SuggestForward, lib.WorkspaceForward
	switch p.op {
	case graph.OpConvInput:
		plan.a, plan.b, plan.out, plan.convolve = w, y, x, lib.BackwardData
		suggest, workspace = lib.SuggestData, lib.WorkspaceData
	case graph.OpConvWeight:
		plan.a, plan.b, plan.out, plan.convolve = x, y, w, lib.BackwardFilter
		suggest, workspace = lib.SuggestFilter, lib.WorkspaceFilter
	}
	algorithms, count := make([]nv.DNNAlgorithm, 16), int32(0)
	err = suggest(lib.handle, plan.a, plan.b, conv, plan.out, int32(len(algorithms)), &count, &algorithms[0])
	if nv.DNNDeclines(err) {
		count = 0
	} else if err != nil {
		return nil, fmt.Errorf("%w; %s=nocudnn avoids cuDNN", err, debugVariable)
	}
	// The last direct one is documented to be deterministic, so it is worth asking for even if it was not suggested.
	unasked := nv.DNNAlgorithm{Algo: nv.DNNLastDirect, Determinism: nv.DNNDeterministic, Math: nv.DNNTensorMath}
	for _, a := range append(algorithms[:count], unasked) {
		if a.Status != 0 || a.Algo > nv.DNNLastDirect || a.Determinism != nv.DNNDeterministic {
			continue
		}
		// A suggestion holds only with its own math type. In float32 that could allow TF32, so ours stays.
		if p.half {
			if err := lib.SetMath(conv, a.Math); err != nil {
				return nil, err
			}
		}
		if workspace(lib.handle, plan.a, plan.b, conv, plan.out, a.Algo, &plan.workspace) == nil && plan.workspace <= maxConvWorkspace {
			plan.found, plan.algo = true, a.Algo
			break
		}
	}
	lib.plans[p] = plan
	return plan, nil
}

// describeConv presents the problem as a convolution of images one pixel high.
func (d *Device) describeConv(p convProblem) (x, w, y, conv uintptr, err error) {
	lib := d.dnn
	if err := cmp.Or(lib.CreateTensor(&x), lib.CreateFilter(&w), lib.CreateTensor(&y), lib.CreateConv(&conv)); err != nil {
		return 0, 0, 0, 0, err
	}
	d.atClose(func() error {
		return cmp.Or(lib.DestroyTensor(x), lib.DestroyFilter(w), lib.DestroyTensor(y), lib.DestroyConv(conv))
	})
	dataType, math := int32(nv.DNNFloat32), int32(nv.DNNFMAMath)
	if p.half {
		dataType, math = nv.DNNBFloat16, nv.DNNTensorMath
	}
	return x, w, y, conv, cmp.Or(
		lib.SetTensor(x, nv.DNNChannelsLast, dataType, int32(p.x[0]), int32(p.x[2]), 1, int32(p.x[1])),
		lib.SetTensor(y, nv.DNNChannelsLast, dataType, int32(p.y[0]), int32(p.y[2]), 1, int32(p.y[1])),
		lib.SetFilter(w, dataType, nv.DNNChannelsLast, int32(p.w[0]), int32(p.w[1]), 1, int32(p.w[2])),
		lib.SetConv(conv, 0, int32(p.Padding), 1, int32(p.Stride), 1, int32(p.Dilation), nv.DNNCrossCorrelation, nv.DNNFloat32),
		lib.SetGroups(conv, int32(p.Groups)),
		lib.SetMath(conv, math),
	)
}
