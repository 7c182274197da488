package cuda

import (
	"fmt"
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/kernel"
	"github.com/syrinx-tts/syrinx/internal/compile"
)

// wide is the fewest rows, columns or channels that tensor cores can use.
const wide = 8

// router turns the compiler's steps into kernel.Generators and calls. Gathers, AllSums, Hosts and Loops stay.
type router struct {
	*Device
	// The wide activations that products make and use, on which the choice of bfloat16 buffers rests.
	made, used bufferSet
	packings   []*kernel.Packing // of weights that do not change
}

func (r *router) route(steps []compile.Step) ([]compile.Step, error) {
	var failure error
	steps = rewrite(steps, func(step compile.Step) (routed []compile.Step) {
		if failure == nil {
			if routed, failure = r.routeStep(step); failure != nil {
				failure = inStep(step, failure)
			}
		}
		return routed
	})
	shareWorkspaces(steps)
	return steps, failure
}

func inStep(step compile.Step, err error) error {
	if path := step.Source().Path; path != "" {
		return fmt.Errorf("%s: %w", path, err)
	}
	return err
}

func (r *router) routeStep(step compile.Step) ([]compile.Step, error) {
	switch step := step.(type) {
	case *compile.Map:
		return []compile.Step{&kernel.Nest{Map: *step}}, nil
	case *compile.Reduce:
		return []compile.Step{kernel.FromReduce(step)}, nil
	case *compile.MatMul:
		return r.matMul(step)
	case *compile.Conv:
		return r.conv(step)
	case *compile.STFT:
		return r.stft(step)
	}
	return []compile.Step{step}, nil
}

// allowsHalf reports whether a wide product may be done in bfloat16.
func (r *router) allowsHalf(origin compile.Origin) bool { return r.precision == BF16 && !origin.Exact }

// note records a generated product's operand and result, where they have many channels.
func (r *router) note(origin compile.Origin, operand, result compile.View) {
	if r.allowsHalf(origin) {
		r.used[operand.Buffer] = r.used[operand.Buffer] || operand.Shape[2] >= wide
		r.made[result.Buffer] = r.made[result.Buffer] || result.Shape[2] >= wide
	}
}

// scratchLike returns a view of a new buffer, whose axes lie in the same order as v's, without gaps.
func scratchLike(v compile.View) compile.View {
	order := make([]int, len(v.Shape))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return v.Strides[a] - v.Strides[b] })
	like := compile.View{Buffer: &compile.Buffer{Size: 1}, Shape: v.Shape, Strides: make([]int, len(order))}
	for _, axis := range order {
		like.Strides[axis] = like.Buffer.Size
		like.Buffer.Size *= v.Shape[axis]
	}
	return like
}

func scratch(shape ...int) compile.View {
	return compile.Whole(&compile.Buffer{Size: graph.Shape(shape).Size()}, shape...)
}

func copyNest(origin compile.Origin, to, from compile.View) *kernel.Nest {
	return &kernel.Nest{Map: *compile.Copy(origin, to, from)}
}

func asSteps[S compile.Step](list []S) []compile.Step {
	steps := make([]compile.Step, len(list))
	for i, step := range list {
		steps[i] = step
	}
	return steps
}
