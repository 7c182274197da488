package compile

import (
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
)

// View is a tensor inside a buffer. In iteration t of a loop, the element at
// index i is Buffer[Offset + t*PerStep + Σ i[axis]*Strides[axis]]. In a view
// that is read, strides may be zero or negative.
type View struct {
	Buffer  *Buffer
	Offset  int
	PerStep int
	Shape   graph.Shape
	Strides []int
}

// Whole views all of a buffer as a row-major tensor.
func Whole(b *Buffer, shape ...int) View {
	return View{Buffer: b, Shape: shape, Strides: rowMajor(shape)}
}

func rowMajor(shape graph.Shape) []int {
	strides, stride := make([]int, len(shape)), 1
	for axis := len(shape) - 1; axis >= 0; axis-- {
		strides[axis] = stride
		stride *= shape[axis]
	}
	return strides
}

// Dense reports whether the elements lie in row-major order without gaps.
func (v View) Dense() bool { return sameStrides(v.Shape, v.Strides, rowMajor(v.Shape)) }

// Same reports whether two views name the same elements in the same order.
func (v View) Same(w View) bool {
	return v.Buffer == w.Buffer && v.Offset == w.Offset && v.PerStep == w.PerStep &&
		slices.Equal(v.Shape, w.Shape) && sameStrides(v.Shape, v.Strides, w.Strides)
}

func (v View) whole() bool {
	return v.Offset == 0 && v.PerStep == 0 && v.Shape.Size() == v.Buffer.Size && v.Dense()
}

func sameStrides(shape graph.Shape, a, b []int) bool {
	for axis, length := range shape {
		if length > 1 && a[axis] != b[axis] {
			return false
		}
	}
	return true
}

// Reshaped views the same elements in another shape, if strides can express it.
func (v View) Reshaped(shape ...int) (View, bool) {
	strides := make([]int, len(shape))
	// Walk inward-out, cutting the new axes from runs of evenly spaced elements.
	from, left, stride := len(v.Shape)-1, 1, 1
	for axis := len(shape) - 1; axis >= 0; axis-- {
		for ; left%shape[axis] != 0; from-- {
			switch {
			case v.Shape[from] == 1:
			case left == 1:
				left, stride = v.Shape[from], v.Strides[from]
			case v.Strides[from] == left*stride:
				left *= v.Shape[from]
			default:
				return v, false
			}
		}
		strides[axis] = stride
		left, stride = left/shape[axis], stride*shape[axis]
	}
	v.Shape, v.Strides = shape, strides
	return v, true
}

// Transposed reorders the axes: axis i of the result is axis order[i] of v.
func (v View) Transposed(order ...int) View {
	shape, strides := make(graph.Shape, len(order)), make([]int, len(order))
	for i, axis := range order {
		shape[i], strides[i] = v.Shape[axis], v.Strides[axis]
	}
	v.Shape, v.Strides = shape, strides
	return v
}

// Sliced keeps length positions of an axis, from start.
func (v View) Sliced(axis, start, length int) View {
	v.Offset += start * v.Strides[axis]
	v.Shape = slices.Clone(v.Shape)
	v.Shape[axis] = length
	return v
}

func (v View) reversed(axis int) View {
	v.Offset += (v.Shape[axis] - 1) * v.Strides[axis]
	v.Strides = slices.Clone(v.Strides)
	v.Strides[axis] *= -1
	return v
}

func (v View) broadcast(shape graph.Shape) View {
	strides, added := make([]int, len(shape)), len(shape)-len(v.Shape)
	for axis, length := range v.Shape {
		if length > 1 {
			strides[added+axis] = v.Strides[axis]
		}
	}
	v.Shape, v.Strides = shape, strides
	return v
}

// stepwise views one position of the first axis, the one of the loop's iteration.
func (v View) stepwise() View {
	v.PerStep, v.Shape, v.Strides = v.Strides[0], v.Shape[1:], v.Strides[1:]
	return v
}

// Collapse rewrites views of one shape to the fewest axes that express them
// all, and at least one, for kernels that visit every element. It returns that shape.
func Collapse(views ...*View) graph.Shape {
	shape := mergedAxes(views, 0, len(views[0].Shape))
	for _, v := range views {
		*v, _ = v.Reshaped(shape...)
	}
	return shape
}

// mergedAxes returns the lengths of the axes [first, end), with those merged
// that are evenly spaced in every view.
func mergedAxes(views []*View, first, end int) graph.Shape {
	shape, previous := graph.Shape{1}, -1
	for axis := first; axis < end; axis++ {
		length := views[0].Shape[axis]
		if length == 1 {
			continue
		}
		if previous >= 0 && slices.ContainsFunc(views, func(v *View) bool {
			return v.Strides[previous] != v.Strides[axis]*length
		}) {
			shape = append(shape, 1)
		}
		shape[len(shape)-1] *= length
		previous = axis
	}
	return shape
}

// distinct counts the elements, those that a broadcast repeats only once.
func (v View) distinct() int {
	count := 1
	for axis, length := range v.Shape {
		if v.Strides[axis] != 0 {
			count *= length
		}
	}
	return count
}

// axesWithin cuts v's axes where they pass from one axis to the next of its buffer, seen as a
// row-major tensor of a shape.
func (v View) axesWithin(whole graph.Shape) (shape graph.Shape) {
	for axis, length := range v.Shape {
		stride := max(v.Strides[axis], -v.Strides[axis], 1)
		for _, period := range rowMajor(whole) {
			if inner := period / stride; period%stride == 0 && 1 < inner && inner < length && length%inner == 0 {
				shape, length = append(shape, length/inner), inner
			}
		}
		shape = append(shape, length)
	}
	return shape
}

// within sees v's buffer as a row-major tensor of a shape. It returns the index of v's first element
// and how the index moves along each of v's axes, unless it would run off the end of an axis.
func (v View) within(whole graph.Shape) (start []int, steps [][]int, ok bool) {
	indexOf := func(position int) (index []int) {
		for _, period := range rowMajor(whole) {
			index, position = append(index, position/period), position%period
		}
		return index
	}
	start = indexOf(v.Offset)
	for _, stride := range v.Strides {
		steps = append(steps, indexOf(stride))
	}
	for i, length := range whole {
		low, high := start[i], start[i]
		for axis, step := range steps {
			reach := (v.Shape[axis] - 1) * step[i]
			low, high = low+min(reach, 0), high+max(reach, 0)
		}
		if low < 0 || high >= length {
			return nil, nil, false
		}
	}
	return start, steps, true
}

func dot(a, b []int) (sum int) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}
