package cuda

import (
	"fmt"
	"math"
	"slices"

	"github.com/syrinx-tts/syrinx/internal/backend/cuda/nv"
	"github.com/syrinx-tts/syrinx/internal/compile"
)

// call is a step that a library runs.
type call struct {
	compile.Origin
	library   string
	computes  compile.Step // for profiles and errors
	in        []compile.View
	out       compile.View
	workspace compile.View // no other call that may overlap with it has the same
	// half means that the operands must be in bfloat16, and halfOut that the result must be too. Without half, all
	// must be in float32.
	half, halfOut bool
	// run gets the addresses of in, out and workspace, and whether out is in bfloat16.
	run func(s nv.Stream, at []nv.Ptr, halfOut bool) error
}

func (c *call) Reads() []*compile.View {
	views := make([]*compile.View, len(c.in))
	for i := range c.in {
		views[i] = &c.in[i]
	}
	return views
}

func (c *call) Writes() []*compile.View { return []*compile.View{&c.out, &c.workspace} }

// library finishes a call that needs so much workspace, and returns it with copies of the views that are not aligned
// as the libraries' fast kernels need.
func (r *router) library(c *call, workspaceBytes int) ([]compile.Step, error) {
	c.workspace = scratch(max(1, (workspaceBytes+3)/4))
	c.workspace.Buffer.Exact = true
	steps := []compile.Step{c}
	if !aligned(c.out) {
		steps = append(steps, c.divert())
	}
	for i, v := range c.in {
		if !aligned(v) {
			c.in[i] = scratchLike(v)
			steps = slices.Insert(steps, 0, compile.Step(copyNest(c.Origin, c.in[i], v)))
		}
		r.used[c.in[i].Buffer] = r.used[c.in[i].Buffer] || c.half
	}
	r.made[c.out.Buffer] = r.made[c.out.Buffer] || c.half
	for _, v := range append(c.Reads(), &c.out) {
		if v.Buffer.Size > math.MaxInt32 {
			return nil, fmt.Errorf("a tensor has %d elements, but %s takes fewer than 2^31; use a smaller batch", v.Buffer.Size, c.library)
		}
	}
	return steps, nil
}

// shareWorkspaces gives all the calls in a loop, which take turns, the largest one's workspace.
func shareWorkspaces(steps []compile.Step) {
	for _, step := range steps {
		var views []*compile.View
		for _, inner := range flatten(step) {
			if c, ok := inner.(*call); ok {
				views = append(views, &c.workspace)
			}
		}
		for _, v := range views {
			*v = *slices.MaxFunc(views, func(a, b *compile.View) int { return a.Buffer.Size - b.Buffer.Size })
		}
	}
}

// divert sends the call's result to a new buffer, and returns the step that copies it to where it belongs.
func (c *call) divert() compile.Step {
	out := c.out
	c.out = scratchLike(out)
	return copyNest(c.Origin, out, c.out)
}

// aligned reports whether a view starts on a multiple of 16 bytes in either precision.
func aligned(v compile.View) bool { return v.Offset%8 == 0 && v.PerStep%8 == 0 }
