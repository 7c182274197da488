// Package kernel writes the CUDA C++ for the steps that no library runs.
//
// Most of them are a Nest: pointwise formulas, reductions, thin products, plain convolutions and overlap-add. Narrow
// convolutions in bfloat16 are a Convolution or a WeightGradient.
// Shapes and strides are constants in the source, and addresses are its only arguments, so equal layers and a loop's
// iterations share a kernel. Sums take a fixed order, and no kernel uses atomics.
package kernel

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"strings"

	"github.com/syrinx-tts/syrinx/internal/compile"
)

//go:embed prelude.cu
var prelude string

//go:embed conv.cu
var convolutions string

// The bytes of shared memory that every supported GPU gives a block: without being asked, and at most.
const (
	DefaultShared = 48 << 10
	maxShared     = 99 << 10
)

// Halves is the set of buffers that are stored in bfloat16.
type Halves map[*compile.Buffer]bool

// ElementSize returns the bytes that one of b's elements takes.
func (h Halves) ElementSize(b *compile.Buffer) int {
	if h[b] {
		return 2
	}
	return 4
}

// Share says which of the compiler's steps a kernel computes, and how many kernels divide that step's arithmetic.
type Share struct {
	Computes compile.Step
	Parts    int
}

// A Generator is a step that becomes kernels once the buffers' precisions are known.
type Generator interface {
	compile.Step
	Launches(Halves) []*Launch
}

// Launch is a step that runs a generated kernel. The kernel's arguments are the addresses of the first elements of
// In, then of Out. Buffers must be aligned to 32 bytes.
type Launch struct {
	compile.Origin
	In, Out []compile.View
	// Name is the kernel's symbol, which is the same exactly when its code is.
	Name           string
	Blocks, Splits int // the grid's x and y
	Threads        int
	Shared         int // the bytes of sharedMemory()
	Share

	code     string
	resident int      // if set, the compiler leaves registers for so many blocks on a processor
	distinct bool     // no element is both read and written, so loads may pass stores
	tiling   *tiling  // if the kernel is just that
	packing  *Packing // or that
}

// Reads returns the inputs, for compile.Step. With zero padding they may reach outside their buffers.
func (l *Launch) Reads() []*compile.View { return pointers(l.In) }

// Writes returns the outputs, for compile.Step.
func (l *Launch) Writes() []*compile.View { return pointers(l.Out) }

func pointers(views []compile.View) []*compile.View {
	list := make([]*compile.View, len(views))
	for i := range views {
		list[i] = &views[i]
	}
	return list
}

// define gives the kernel its body, in which the arguments are p0, p1, ...
func (l *Launch) define(kind, body string, halves Halves) *Launch {
	var params []string
	for i, v := range compile.Views(l) {
		param := "float *"
		if halves[v.Buffer] {
			param = "bf16 *"
		}
		if l.distinct {
			param += "__restrict__ "
		}
		if i < len(l.In) {
			param = "const " + param
		}
		params = append(params, fmt.Sprintf("%sp%d", param, i))
	}
	rest := fmt.Sprintf("(%s) {\n%s}\n", strings.Join(params, ", "), body)
	bounds := fmt.Sprint(l.Threads)
	if l.resident > 0 {
		bounds += fmt.Sprint(", ", l.resident)
	}
	hash := sha256.Sum256(fmt.Append(nil, l.Shared, bounds, rest))
	l.Name = fmt.Sprintf("%s_%x", kind, hash[:10])
	l.code = fmt.Sprintf("\nextern \"C\" __global__ void __launch_bounds__(%s) %s%s", bounds, l.Name, rest)
	return l
}

// Module returns the source of the kernels, whose names must differ.
func Module(launches []*Launch) string {
	var source strings.Builder
	source.WriteString(prelude + convolutions)
	for _, l := range launches {
		source.WriteString(l.code)
	}
	return source.String()
}
