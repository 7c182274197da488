package cuda

import (
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/kernel"
	"github.com/syrinx-tts/syrinx/internal/compile"
)

// narrowLayer bounds the product of a group's channels in and out for generated tensor-core kernels. Wider layers are
// bound by arithmetic, at which the libraries are better.
const narrowLayer = 192 * 192

// convOnTensorCores returns no steps unless a generated tensor-core kernel suits the convolution.
func (r *router) convOnTensorCores(c *compile.Conv) []compile.Step {
	if _, w, _ := c.Operands(); r.debug.noMMA || !r.allowsHalf(c.Origin) || w.Shape[0]/c.Groups*w.Shape[1] > narrowLayer {
		return nil
	}
	var steps []compile.Step
	if c.Op == graph.OpConvWeight {
		if gradient := kernel.NewWeightGradient(c); gradient != nil {
			steps = []compile.Step{gradient}
		}
	} else if conv, packing := kernel.NewConvolution(c); conv != nil {
		steps, r.used[c.B.Buffer] = append(r.pack(conv, packing), conv), true
	}
	for _, step := range steps {
		r.used.add(roundedReads(step))
		r.made[c.Out.Buffer] = true
	}
	return steps
}

// pack returns the packing as a step, unless the convolution can use an earlier one.
func (r *router) pack(conv *kernel.Convolution, packing *kernel.Packing) []compile.Step {
	if i := slices.IndexFunc(r.packings, packing.Same); i >= 0 {
		conv.Packed = r.packings[i].Packed
		return nil
	}
	if w := packing.Weight; w.PerStep == 0 && (w.Buffer.Fixed || w.Buffer.Kind == compile.Temporary) {
		r.packings = append(r.packings, packing)
	}
	return []compile.Step{packing}
}
