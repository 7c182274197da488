package cuda

import (
	"slices"

	"github.com/syrinx-tts/syrinx/internal/backend/cuda/kernel"
	"github.com/syrinx-tts/syrinx/internal/compile"
)

type bufferSet map[*compile.Buffer]bool

func (s bufferSet) add(views []*compile.View) {
	for _, v := range views {
		s[v.Buffer] = true
	}
}

func (s bufferSet) hasAny(views []*compile.View) bool {
	return slices.ContainsFunc(views, func(v *compile.View) bool { return s[v.Buffer] })
}

// chooseHalves picks the temporary buffers to store in bfloat16:
//
//   - those on a pointwise path from one product to another, unless such a path also leads from them to a variable, a
//     loop's state or an output. Reductions and exact buffers end a path, so statistics, losses, weight gradients,
//     waveforms and whole numbers are on none;
//   - those that lose nothing by it, because all their readers, or all their writers, round them anyway.
func (r *router) chooseHalves(steps []compile.Step) kernel.Halves {
	steps = flatten(steps...)
	lasting := bufferSet{}
	for _, b := range compile.Buffers(steps) {
		lasting[b] = b.Kind != compile.Temporary
	}
	forward, backward := pointwiseFlows(steps)
	downstream, upstream, precious := spread(r.made, forward), spread(r.used, backward), spread(lasting, backward)
	pinned, readInFull, writtenInFull := fullPrecisionUses(steps)
	halves := kernel.Halves{}
	for b := range lasting {
		between := downstream[b] && upstream[b] && !precious[b]
		halves[b] = mayBeHalf(b) && !pinned[b] && (between || r.used[b] && !readInFull[b] || !writtenInFull[b])
	}
	return halves
}

func mayBeHalf(b *compile.Buffer) bool { return b.Kind == compile.Temporary && !b.Exact }

type flows map[*compile.Buffer][]*compile.Buffer

// pointwiseFlows links each result of a pointwise formula with the inputs that it depends on.
func pointwiseFlows(steps []compile.Step) (forward, backward flows) {
	forward, backward = flows{}, flows{}
	for _, step := range steps {
		n, ok := step.(*kernel.Nest)
		if !ok || n.Folds() {
			continue
		}
		for i, result := range n.Results {
			needed, to := map[int]bool{result: true}, n.Out[i].Buffer
			for at, term := range slices.Backward(n.Terms) {
				if !needed[at] {
					continue
				}
				for _, arg := range term.Args {
					needed[arg] = true
				}
				if term.Kind == compile.Load {
					from := n.In[term.Input].Buffer
					forward[from], backward[to] = append(forward[from], to), append(backward[to], from)
				}
			}
		}
	}
	return forward, backward
}

// spread returns the seeds and what they reach through buffers that may be bfloat16.
func spread(seeds bufferSet, links flows) bufferSet {
	reached := bufferSet{}
	var queue []*compile.Buffer
	for b, seed := range seeds {
		if seed {
			reached[b], queue = true, append(queue, b)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, b := range links[queue[0]] {
			if mayBeHalf(b) && !reached[b] {
				reached[b], queue = true, append(queue, b)
			}
		}
	}
	return reached
}

// fullPrecisionUses finds the buffers that a library needs in float32, and those that some step would read, or write,
// in float32.
func fullPrecisionUses(steps []compile.Step) (pinned, read, written bufferSet) {
	pinned, read, written = bufferSet{}, bufferSet{}, bufferSet{}
	mark := func(set bufferSet, views []*compile.View, when bool) {
		for _, v := range views {
			set[v.Buffer] = set[v.Buffer] || when
		}
	}
	for _, step := range steps {
		c, isCall := step.(*call)
		_, isSum := step.(*compile.AllSum)
		mark(pinned, compile.Views(step), isSum || isHost(step) || isCall && !c.half)
		_, packs := step.(*kernel.Packing)
		rounded := roundedReads(step)
		mark(read, slices.DeleteFunc(step.Reads(), func(v *compile.View) bool { return slices.Contains(rounded, v) }), !packs)
		mark(written, step.Writes(), !packs && (!isCall || !c.halfOut))
	}
	return pinned, read, written
}

// roundedReads lists the operands that a step must get in bfloat16.
func roundedReads(step compile.Step) []*compile.View {
	switch step := step.(type) {
	case *kernel.Convolution:
		return step.Rounded()
	case *kernel.WeightGradient:
		return step.Rounded()
	case *kernel.Nest:
		if step.Rounded {
			return step.Reads()
		}
	case *call:
		if step.half {
			return step.Reads()
		}
	}
	return nil
}
