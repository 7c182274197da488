package compile

import "slices"

// fuse merges each Map into the first step that reads its result, if that is a
// Map or a Reduce over the same elements, or else into a Map of its shape that
// comes right after it. Results that nothing else reads are no longer stored.
func (o *optimizer) fuse(steps []Step) []Step {
	var fused []Step // last step first
	firstReader := map[*Buffer]int{}
	for _, step := range slices.Backward(steps) {
		at := -1
		if m, ok := step.(*Map); ok && !m.commit && len(fused) > 0 {
			if reader, ok := firstReader[m.Out[0].Buffer]; ok && reads(fused[reader], m.Out[0]) && o.merge(m, fused[reader]) {
				at = reader
			} else if next, ok := fused[len(fused)-1].(*Map); ok && o.merge(m, next) {
				at = len(fused) - 1
			}
		}
		if at < 0 {
			at, fused = len(fused), append(fused, step)
		}
		touched := step.Reads()
		if loop, ok := step.(*Loop); ok {
			touched = Views(loop) // a state's first value must not pass a loop that only overwrites it
		}
		for _, v := range touched {
			firstReader[v.Buffer] = max(firstReader[v.Buffer], at)
		}
	}
	slices.Reverse(fused)
	return fused
}

func reads(step Step, view View) bool {
	return slices.ContainsFunc(step.Reads(), func(v *View) bool { return v.Same(view) })
}

// merge puts m, which has one result, in front of the target's formula if it can.
func (o *optimizer) merge(m *Map, target Step) bool {
	into := asFormula(target)
	reduce, isReduce := target.(*Reduce)
	if into == nil || into.commit || !slices.Equal(m.Shape, into.Shape) {
		return false
	}
	result, uses := m.Out[0], 0
	for _, v := range into.In {
		if v.Buffer == result.Buffer {
			if uses++; !v.Same(result) {
				return false
			}
		}
	}
	merged := &Map{Origin: into.Origin, Shape: into.Shape}
	merged.include(m)
	merged.include(into)
	if result.Buffer.Kind == Temporary && o.readers[result.Buffer] == uses {
		merged.Out, merged.Results = merged.Out[1:], merged.Results[1:]
	}
	if isReduce && len(merged.Out) > 1 || !merged.fits() {
		return false
	}
	o.count(m, -1)
	o.count(into, -1)
	o.count(merged, 1)
	if isReduce {
		reduce.In, reduce.Terms, reduce.Result = merged.In, merged.Terms, merged.Results[0]
	} else {
		*into = *merged
	}
	return true
}
