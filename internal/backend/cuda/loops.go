package cuda

import (
	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/kernel"
	"github.com/syrinx-tts/syrinx/internal/compile"
)

// The most multiplications for which a generated kernel takes less time than one more launch and a library's kernel.
const (
	smallProduct     = 1 << 24
	smallHalfProduct = 1 << 26
)

// claimProducts turns the small products in loops into Nests, which can share a launch with their neighbours.
func (r *router) claimProducts(steps []compile.Step) {
	for _, step := range steps {
		if loop, ok := step.(*compile.Loop); ok {
			loop.Body = rewrite(loop.Body, r.claim)
		}
	}
}

func (r *router) claim(step compile.Step) []compile.Step {
	var nests []*kernel.Nest
	var wideEnough, wideResult bool
	switch p := step.(type) {
	case *compile.MatMul:
		// With few rows the time goes on reading the weights, so those that never change are worth rounding too.
		m, n, k := p.Out.Shape[1], p.Out.Shape[2], p.A.Shape[2]
		nests, wideResult = []*kernel.Nest{kernel.FromMatMul(p)}, true
		wideEnough = min(n, k) >= wide && (m >= wide || p.B.Buffer.Fixed)
		if !wideEnough && min(m, n, k) == 1 {
			return []compile.Step{step}
		}
	case *compile.Conv:
		// One channel may be a waveform.
		_, w, _ := p.Operands()
		nests, wideResult = kernel.FromConv(p), p.Op == graph.OpConvWeight || p.Out.Shape[2] >= wide
		wideEnough = w.Shape[1] > 1 && min(w.Shape[0]/p.Groups, w.Shape[1]*w.Shape[2]) >= wide
	default:
		return []compile.Step{step}
	}
	rounded, limit := wideEnough && r.allowsHalf(step.Source()) && !r.debug.noMMA, smallProduct
	if rounded {
		limit = smallHalfProduct
	}
	if len(nests)*nests[0].Shape.Size() > limit {
		return []compile.Step{step}
	}
	for _, n := range nests {
		if n.Rounded = rounded; rounded {
			r.used[n.In[0].Buffer], r.used[n.In[1].Buffer] = true, true
			r.made[n.Out[0].Buffer] = r.made[n.Out[0].Buffer] || wideResult
		}
	}
	return asSteps(nests)
}
