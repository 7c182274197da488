package kernel

import (
	"slices"

	"github.com/syrinx-tts/syrinx/internal/compile"
)

// Rearrange makes a product read one of its operands from a new buffer, laid out so that tensor cores get it in wide
// loads, and returns the nest that fills this. It returns nil if there is nothing to gain.
func (n *Nest) Rearrange(input int) *Nest {
	from, other := n.In[input], n.In[1-input]
	var kept, folded []int
	for axis, length := range n.Shape {
		switch {
		case length == 1 || from.Strides[axis] == 0:
		case n.Out[0].Strides[axis] == 0:
			folded = append(folded, axis)
		default:
			kept = append(kept, axis)
		}
	}
	if len(kept) == 0 || len(folded) == 0 || slices.ContainsFunc(n.Bounds, func(b Bound) bool { return b.Input == input }) {
		return nil
	}
	slices.SortStableFunc(folded, func(a, b int) int { return abs(other.Strides[b]) - abs(other.Strides[a]) })
	order := slices.Concat(kept, folded)
	if last := folded[len(folded)-1]; other.Strides[last] != 1 || n.Shape[last]%4 != 0 {
		order = slices.Concat(folded, kept)
	}
	if from.Strides[order[len(order)-1]] == 1 {
		return nil
	}
	to := compile.View{Buffer: &compile.Buffer{Size: 1}, Shape: slices.Repeat([]int{1}, len(n.Shape)), Strides: make([]int, len(n.Shape))}
	for _, axis := range slices.Backward(order) {
		to.Shape[axis], to.Strides[axis] = n.Shape[axis], to.Buffer.Size
		to.Buffer.Size *= n.Shape[axis]
	}
	from.Shape, n.In[input] = to.Shape, restride(to, 0, n.Shape, to.Strides...)
	return &Nest{Map: *compile.Copy(n.Origin, to, from)}
}
