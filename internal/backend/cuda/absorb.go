package cuda

import (
	"slices"

	"github.com/syrinx-tts/syrinx/internal/backend/cuda/kernel"
	"github.com/syrinx-tts/syrinx/internal/compile"
)

// nearbySteps is how far a step looks for others to absorb.
const nearbySteps = 64

// absorbIntoConvolutions gives the tensor-core kernels the work that they can do while their data is at hand: the
// pointwise steps on a result, and the sum that is a bias's gradient.
func absorbIntoConvolutions(steps []compile.Step) []compile.Step {
	done := map[compile.Step]bool{}
	for i, step := range steps {
		if gradient, ok := step.(*kernel.WeightGradient); ok {
			absorbBias(steps, i, gradient)
		} else if conv, ok := step.(*kernel.Convolution); ok && !done[step] && writtenOnce(step) {
			done[step] = true
			absorbReaders(steps, i, conv)
		}
	}
	steps = slices.DeleteFunc(steps, func(step compile.Step) bool { return step == nil })
	read := bufferSet{}
	for _, step := range steps {
		read.add(step.Reads())
	}
	for _, step := range steps {
		if conv, ok := step.(*kernel.Convolution); ok {
			conv.DropStores(func(b *compile.Buffer) bool { return b.Kind == compile.Temporary && !read[b] })
		}
	}
	return steps
}

// absorbReaders leaves nil in the places that become empty. The convolution moves down to each step that it absorbs,
// until some other needs its results or overwrites its inputs. From there on, steps move up to it.
func absorbReaders(steps []compile.Step, at int, conv *kernel.Convolution) {
	var pinned bool
	written := bufferSet{} // since the convolution's place
	for i := at + 1; i < len(steps) && (!pinned || i <= at+nearbySteps); i++ {
		step := steps[i]
		if step == nil {
			continue
		}
		follows := shareBuffer(step.Reads(), conv.Writes())
		n, _ := step.(*kernel.Nest)
		if follows && movable(n) && !n.Folds() && !(pinned && written.hasAny(n.Reads())) && conv.Absorb(&n.Map) {
			if steps[i] = nil; !pinned {
				steps[at], steps[i], at, written = nil, conv, i, bufferSet{}
			}
			continue
		}
		pinned = pinned || follows || shareBuffer(step.Writes(), conv.Reads())
		written.add(step.Writes())
	}
}

// absorbBias looks for the sum on both sides of the gradient, and leaves nil in its place.
func absorbBias(steps []compile.Step, at int, gradient *kernel.WeightGradient) {
	for i := max(at-nearbySteps, 0); i < min(at+nearbySteps, len(steps)); i++ {
		n, _ := steps[i].(*kernel.Nest)
		if !movable(n) || !n.Folds() || !shareBuffer(n.Reads(), gradient.Reads()) {
			continue
		}
		inTheWay := slices.ContainsFunc(steps[min(i, at)+1:max(i, at)], func(step compile.Step) bool {
			return step != nil && (shareBuffer(step.Reads(), n.Writes()) || shareBuffer(step.Writes(), n.Reads()))
		})
		if !inTheWay && gradient.AbsorbBias(n) {
			steps[i] = nil
			return
		}
	}
}

// movable reports whether there is a nest, with no padding to mind and no old values to overwrite.
func movable(n *kernel.Nest) bool { return n != nil && len(n.Bounds) == 0 && writtenOnce(n) }

func writtenOnce(step compile.Step) bool {
	return !slices.ContainsFunc(step.Writes(), func(v *compile.View) bool {
		return v.Buffer.Kind != compile.Temporary && v.Buffer.Kind != compile.Output
	})
}

func shareBuffer(a, b []*compile.View) bool {
	return slices.ContainsFunc(a, func(v *compile.View) bool {
		return slices.ContainsFunc(b, func(w *compile.View) bool { return v.Buffer == w.Buffer })
	})
}
