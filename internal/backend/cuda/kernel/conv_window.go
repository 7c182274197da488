package kernel

import (
	"fmt"
	"math"
	"reflect"
	"strings"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// A convolution is an implicit matrix product for tensor cores. Its operand is cut into chunks of eight channels. A
// unit is one chunk at one tap, and the product's depth is a group's units, two to a step. A tile is eight columns.
//
// A thin operand has one channel, so its chunks are eight taps each. It may be a waveform, for which bfloat16 is too
// coarse, and is therefore multiplied as the sum of two such numbers.
const (
	chunkSize  = 8
	chunkBytes = 16
	tileRows   = 16
	maxWarps   = 8
	maxSums    = 16 // tiles of sums in a warp's registers, at four registers each
	maxTiles   = 6  // side by side among those, unless a run is more; operands take registers too
)

// constants defines a C++ struct with an enumerator for each of a Go struct's fields, which are ints or such structs.
func constants(name string, fields any) string {
	var list []string
	value := reflect.ValueOf(fields)
	for _, field := range reflect.VisibleFields(value.Type()) {
		if !field.Anonymous {
			list = append(list, fmt.Sprintf("%s = %d", field.Name, value.FieldByIndex(field.Index).Int()))
		}
	}
	return fmt.Sprintf("  struct %s { enum : int { %s }; };\n", name, strings.Join(list, ", "))
}

// weights describes a convolution's weight. Groups too narrow for chunks are merged, with zeros between them.
type weights struct {
	Groups, Merged                 int // the groups after merging, and how many make one
	Out, In, Taps                  int // of a group before merging
	OutStride, InStride, TapStride int
	Thin                           int
}

// weightsOf reports false unless the convolution's operands can be cut into aligned chunks and indexed by an int.
func weightsOf(c *compile.Conv) (weights, bool) {
	x, w, y := c.Operands()
	p := weights{c.Groups, 1, w.Shape[0] / c.Groups, w.Shape[1], w.Shape[2], w.Strides[0], w.Strides[1], w.Strides[2], 0}
	if x.Shape[2] == 1 {
		p.Thin = 1
		return p, c.Op != graph.OpConvInput && p.Out%chunkSize == 0 && inRuns(x, 1) && inRuns(y, chunkSize)
	}
	for (p.Merged*p.In)%chunkSize != 0 || (p.Merged*p.Out)%chunkSize != 0 {
		if p.Groups%2 != 0 {
			return p, false
		}
		p.Groups, p.Merged = p.Groups/2, p.Merged*2
	}
	return p, inRuns(x, chunkSize) && inRuns(y, chunkSize) && w.Buffer.Size <= math.MaxInt32/2/p.Merged
}

// thinFirst restates the gradients of a convolution to one channel as a convolution from one channel, whose taps run
// backwards, and as its weight's gradient.
func thinFirst(c *compile.Conv) *compile.Conv {
	x, w, y := c.Operands()
	if c.Op == graph.OpConv || y.Shape[2] > 1 || c.Stride > 1 {
		return c
	}
	mirrored := *c
	mirrored.Dilation, mirrored.Padding, w = -c.Dilation, -c.Padding, w.Transposed(1, 0, 2)
	if c.Op == graph.OpConvInput {
		mirrored.Op, mirrored.B = graph.OpConv, w
	} else {
		mirrored.A, mirrored.B, mirrored.Out = y, x, w
	}
	return &mirrored
}

// inRuns reports whether aligned vectors of that length, at offsets that fit an int, cover a view's last axis.
func inRuns(v compile.View, length int) bool {
	last, distances := len(v.Shape)-1, v.Offset|v.PerStep
	for axis, stride := range v.Strides[:last] {
		if v.Shape[axis] > 1 {
			distances |= stride
		}
	}
	return v.Strides[last] == 1 && distances%length == 0 && v.Buffer.Size <= math.MaxInt32/2
}

// operand says how the rows of a product read a tensor: row r meets position r*Stride + tap*Dilation - Padding.
type operand struct {
	Length, Channels          int
	Stride, Dilation, Padding int
	Chunks, Units             int // of a group
	ThinTaps                  int
}

func operandOf(v compile.View, groups, taps, stride, dilation, padding int) operand {
	o := operand{Length: v.Shape[1], Channels: v.Shape[2], Stride: stride, Dilation: dilation, Padding: padding}
	if o.Chunks = o.Channels / groups / chunkSize; o.Channels == 1 {
		o.Chunks, o.ThinTaps, taps = 2*ints.CeilDiv(taps, chunkSize), taps, 1
	}
	o.Units = o.Chunks * taps
	return o
}

// window lays out in shared memory what some rows need of an operand. It has strips of positions that are a stride
// apart, so that neighbouring rows find any unit one pitch apart. The pitch is odd, which puts them in different banks.
type window struct {
	operand
	Strips, StripStep int // strip s starts s*StripStep positions after the first
	Reach             int // tap j starts in strip j*Reach % Strips, at its position j*Reach / Strips
	Span, Width       int // a strip's positions, and the chunks of each
	Pitch, StripPitch int // in chunks, as is Size
	Size              int
}

// window has a strip for each phase of the stride or, if the taps are so far apart that this is less, for each tap.
func (o operand) window(rows, width int) window {
	taps := o.Units / o.Chunks
	w := window{operand: o, Strips: o.Stride, StripStep: 1, Reach: o.Dilation, Width: width, Pitch: width | 1}
	if w.Span = rows + (taps-1)*o.Dilation/o.Stride; taps*rows <= w.Strips*w.Span {
		w.Strips, w.StripStep, w.Reach, w.Span = taps, o.Dilation, 1, rows
	}
	w.StripPitch = w.Span*w.Pitch + (width-w.Span*w.Pitch)&7 // neighbouring threads also fill different banks
	w.Size = w.Strips * w.StripPitch
	return w
}

// block shares a product among warps. Each holds M by N tiles of sums, for one group.
type block struct {
	M, N                   int
	WarpsM, WarpsN, WarpsG int
	Threads                int
}

// blocks lists the ways to share so many groups, each with so many tiles of columns, in multiples of run.
func blocks(groups, tiles, run, sums int) (all []block) {
	for n := run; n <= min(tiles, max(run, maxTiles)); n += run {
		for warpsN := 1; warpsN <= maxWarps; warpsN++ {
			for warpsG := 1; warpsG*warpsN <= maxWarps && tiles%(n*warpsN) == 0; warpsG *= 2 {
				if groups%warpsG != 0 || warpsG > 1 && n*warpsN < tiles {
					break
				}
				for m := 1; m*n <= sums && m <= maxSums/2; m++ {
					for warpsM := 1; warpsM*warpsN*warpsG <= maxWarps; warpsM++ {
						all = append(all, block{m, n, warpsM, warpsN, warpsG, warpsM * warpsN * warpsG * warpSize})
					}
				}
			}
		}
	}
	return all
}

// resident is how many blocks a processor holds, at 128 registers a thread.
func (b block) resident() int { return 2 * maxWarps * warpSize / b.Threads }

// stepCycles is what one step of all a block's warps takes of the tensor cores, or else of the loads that feed them.
func (b block) stepCycles() float64 {
	return float64(b.Threads/warpSize) * max(1.6*float64(b.M*b.N), float64(4*b.M+2*b.N))
}

// cycles counts whole sectors of two chunks, and a chunk more for each position, as memory is slow to give short pieces.
func (w window) cycles() float64 {
	return float64(w.Strips*w.Span*(ints.CeilDiv(w.Width, 2)*2+1)*chunkBytes) / bytesPerCycle
}

// gridCycles estimates a launch. The fewer warps and blocks a processor holds, the less of their waiting it hides.
// Tests replace it, as they do estimate.
var gridCycles = func(b block, count, shared int, each float64) float64 {
	if shared > maxShared {
		return math.Inf(1)
	}
	const usableShared, cyclesPerBlock = 192 << 10, 200
	turns := ints.CeilDiv(count, processors)
	resident := min(turns, usableShared/shared, b.resident())
	return float64(turns) * (each + cyclesPerBlock) * (1 + (0.5+4*warpSize/float64(b.Threads))/float64(resident))
}
