package kernel

import (
	"fmt"
	"math"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// Convolution is a step that runs a convolution, or the gradient for its input, on tensor cores. Each block copies
// its rows' window to shared memory once, for all taps. The gradient is a convolution of stride 1 too, whose columns
// hold each phase of the stride in turn.
type Convolution struct {
	compile.Origin
	Operand compile.View
	Packed  compile.View // by a Packing

	conv   *compile.Conv
	reads  operand
	layout packedLayout
	shift  int // row r's first phase is position r*Phases - shift of the result
	epilogue
}

// Packing is a step that rounds a weight to bfloat16, and lays it out for a Convolution.
type Packing struct {
	compile.Origin
	Weight, Packed compile.View

	layout packedLayout
}

type packedLayout struct {
	weights
	Transposed, Phases   int
	Chunks, Units, Steps int
	Tiles                int // of a group
	Run, Piece           int // the tiles whose columns are dealt out together, and those that one load gives
	Threads              int
}

// NewConvolution returns nil if the convolution, which has no addends, does not suit tensor cores.
func NewConvolution(original *compile.Conv) (*Convolution, *Packing) {
	c := thinFirst(original)
	w, ok := weightsOf(c)
	if !ok || c.Op == graph.OpConvInput && c.Stride > 1 && c.Dilation > 1 {
		return nil, nil
	}
	t := &Convolution{Origin: c.Origin, Operand: c.A, conv: original, epilogue: newEpilogue(c.Out)}
	p := packedLayout{weights: w, Phases: 1, Threads: blockSize}
	t.reads = operandOf(c.A, w.Groups, w.Taps, c.Stride, c.Dilation, c.Padding)
	if c.Op == graph.OpConvInput {
		taps := ints.CeilDiv(w.Taps, c.Stride)
		p.Transposed, p.Phases, t.shift = 1, c.Stride, c.Padding%c.Stride
		t.reads = operandOf(c.A, w.Groups, taps, 1, c.Dilation, (taps-1)*c.Dilation-c.Padding/c.Stride)
	}
	p.Chunks, p.Units, p.Steps = t.reads.Chunks, t.reads.Units, ints.CeilDiv(t.reads.Units, 2)
	p.Tiles = p.Phases * c.Out.Shape[2] / w.Groups / chunkSize
	p.Run = min(p.Tiles&-p.Tiles, 4)
	p.Piece = min(p.Run, 2)
	size := p.Groups * p.Tiles * p.Steps * 2 * chunkSize * chunkSize
	t.layout, t.Packed = p, compile.Whole(&compile.Buffer{Size: size}, size)
	if _, ok := t.tile(t.epilogue); !ok || size > math.MaxInt32/2 {
		return nil, nil
	}
	return t, &Packing{c.Origin, c.B, t.Packed, p}
}

// Reads and Writes, as compile.Step asks.

func (p *Packing) Reads() []*compile.View  { return []*compile.View{&p.Weight} }
func (p *Packing) Writes() []*compile.View { return []*compile.View{&p.Packed} }
func (t *Convolution) Reads() []*compile.View {
	return append([]*compile.View{&t.Operand, &t.Packed}, pointers(t.loads)...)
}
func (t *Convolution) Writes() []*compile.View { return pointers(t.stores) }

// Rounded returns the operands that must be in bfloat16.
func (t *Convolution) Rounded() []*compile.View { return t.Reads()[t.layout.Thin:2] }

// Same reports whether two packings make the same from the same view.
func (p *Packing) Same(other *Packing) bool {
	return p.layout == other.layout && p.Weight.Same(other.Weight)
}

// Launches implements Generator.
func (p *Packing) Launches(halves Halves) []*Launch {
	l := &Launch{
		Origin: p.Origin, In: []compile.View{p.Weight}, Out: []compile.View{p.Packed},
		Blocks: ints.CeilDiv(p.Packed.Buffer.Size, 4*p.layout.Piece*blockSize), Splits: 1, Threads: blockSize,
		Share: Share{compile.Copy(p.Origin, p.Weight, p.Weight), 1}, packing: p,
	}
	return []*Launch{l.define("pack", p.code("blockIdx.x", []string{"p0", "p1"}), halves)}
}

func (p *Packing) code(block string, pointers []string) string {
	return constants("P", p.layout) + fmt.Sprintf("  packWeights<P>(%s, %s, %s);\n", block, pointers[0], pointers[1])
}

// convTiling holds the constants of convolve.
type convTiling struct {
	block
	Groups, Tiles, Run, Piece, Steps int
	Length, Phases, Shift            int // of the result
	Parts                            int // see epilogue
	RowBlocks                        int // for each item
	Ahead                            int // the steps whose weights wait in registers
}

func (t *Convolution) window(b block) window {
	return t.reads.window(b.WarpsM*b.M*tileRows, b.WarpsG*t.reads.Chunks)
}

func (t *Convolution) grid(p convTiling) int {
	return t.Operand.Shape[0] * p.RowBlocks * (p.Groups / p.WarpsG) * (p.Tiles / p.N / p.WarpsN)
}

// tile picks the blocks that should be fastest, and reports whether any fit.
func (t *Convolution) tile(e epilogue) (best convTiling, ok bool) {
	const aheadTiles = 16 // at two registers each
	w, length, parts, least := t.layout, t.conv.Out.Shape[1], len(e.sums), math.Inf(1)
	for _, b := range blocks(w.Groups, w.Tiles, w.Run*parts, e.roomForSums()) {
		p := convTiling{
			b, w.Groups, w.Tiles, w.Run, w.Piece, w.Steps, length, w.Phases, t.shift, parts,
			ints.CeilDiv(ints.CeilDiv(length+t.shift, w.Phases), b.WarpsM*b.M*tileRows), min(aheadTiles/b.N, 4, w.Steps),
		}
		x, weightBytes := t.window(b), b.WarpsG*b.WarpsN*b.N*2*chunkSize*chunkBytes
		each := float64(w.Steps)*(b.stepCycles()+float64(weightBytes)/bytesPerCycle) + x.cycles()
		if cycles := gridCycles(b, t.grid(p), x.Size*chunkBytes, each); cycles < least {
			best, least, ok = p, cycles, true
		}
	}
	return best, ok
}

// Launches implements Generator.
func (t *Convolution) Launches(halves Halves) []*Launch {
	p, _ := t.tile(t.epilogue)
	x := t.window(p.block)
	l := &Launch{
		Origin: t.Origin, In: append([]compile.View{t.Operand, t.Packed}, t.loads...), Out: t.stores,
		Blocks: t.grid(p), Splits: 1, Threads: p.Threads, Shared: x.Size * chunkBytes, Share: Share{t.conv, 1},
		resident: p.resident(), distinct: true,
	}
	body := constants("P", p) + constants("X", x) +
		fmt.Sprintf("  convolve<P, X>(p0, p1, [&](unsigned row, int channel, bool live, const Floats<%d> *sums) {\n", 2*p.Run) +
		t.epilogue.write(2*p.Run, 2) + "  });\n"
	return []*Launch{l.define("conv", body, halves)}
}
