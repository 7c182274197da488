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

// largeWeight is the fewest elements that take longer to read than a kernel takes to start.
const largeWeight = 1 << 20

// claimProducts turns the small products in loops into Nests, which can share a launch with their neighbours.
func (r *router) claimProducts(steps []compile.Step) (result []compile.Step) {
	for _, step := range steps {
		if loop, ok := step.(*compile.Loop); ok {
			loop.Body = rewrite(loop.Body, r.claim)
			result = append(result, r.rearrangeWeights(loop)...)
		}
		result = append(result, step)
	}
	return result
}

// rearrangeWeights returns the steps that give a loop's products a better copy of what all iterations read.
func (r *router) rearrangeWeights(loop *compile.Loop) (copies []compile.Step) {
	written := bufferSet{}
	for _, v := range loop.Writes() {
		written[v.Buffer] = true
	}
	for _, step := range loop.Body {
		n, ok := step.(*kernel.Nest)
		if !ok || !n.Rounded {
			continue
		}
		for i, v := range n.In {
			if written[v.Buffer] || v.PerStep != 0 {
				continue
			}
			if fill := n.Rearrange(i); fill != nil {
				copies, r.used[n.In[i].Buffer] = append(copies, fill), true
			}
		}
	}
	return copies
}

func (r *router) claim(step compile.Step) []compile.Step {
	var nests []*kernel.Nest
	var wideEnough, wideResult bool
	switch p := step.(type) {
	case *compile.MatMul:
		// With few rows the time goes on reading the weights, so large or fixed ones are worth rounding too.
		m, n, k := p.Out.Shape[1], p.Out.Shape[2], p.A.Shape[2]
		nests, wideResult = []*kernel.Nest{kernel.FromMatMul(p)}, true
		wideEnough = min(n, k) >= wide && (m >= wide || n*k >= largeWeight || p.B.Buffer.Fixed)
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
