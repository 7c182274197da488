package kernel

import (
	"fmt"

	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// In both kernels a thread computes one element of the output.
const (
	gatherStart = `  long long i = (long long)blockIdx.x * %d + threadIdx.x;
  if (i >= %d) return;
  long long row = i / %[3]d, column = i %% %[3]d;
`
	gatherRows = `  float id = get(p1[row]);
  put(p2[i], id >= 0 && id < %[2]d ? get(p0[(long long)id * %[1]d + column]) : 0.f);
`
	scatterRows = `  float sum = 0;
  for (long long from = 0; from < %[2]d; from++)
    if (floorf(get(p1[from])) == (float)row) sum += get(p0[from * %[1]d + column]);
  put(p2[i], sum);
`
)

// Gather returns the kernel for a look-up of rows, or for its adjoint.
func Gather(g *compile.Gather, halves Halves) *Launch {
	size, width := g.Out.Shape.Size(), g.Out.Shape[1]
	kind, body := "gather", gatherRows
	if g.Adjoint {
		kind, body = "scatter", scatterRows
	}
	l := &Launch{
		Origin: g.Origin, In: []compile.View{g.In, g.IDs}, Out: []compile.View{g.Out},
		Blocks: ints.CeilDiv(size, blockSize), Splits: 1, Threads: blockSize, Share: Share{g, 1},
	}
	return l.define(kind, fmt.Sprintf(gatherStart, blockSize, size, width)+fmt.Sprintf(body, width, g.In.Shape[0]), halves)
}
