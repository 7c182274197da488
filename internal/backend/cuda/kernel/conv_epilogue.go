package kernel

import (
	"fmt"
	"slices"
	"strings"

	"github.com/syrinx-tts/syrinx/internal/compile"
)

// Limits on an epilogue, which is unrolled over all of a thread's sums.
const (
	maxEpilogueViews = 12
	maxEpilogueTerms = 80
)

// epilogue is the pointwise work that a Convolution does on its sums while they are in registers. All its views have
// the same last axis, and number the result's rows with the others. That axis is the result's channels or, for a gate,
// half of them: a thread then holds the sums in two parts, one from each half.
type epilogue struct {
	absorbed []*compile.Map

	sums          []compile.View // by part
	stages        []*compile.Map
	loads, stores []compile.View
}

func newEpilogue(result compile.View) epilogue {
	e, _ := planEpilogue(result, nil, 1, 1)
	return e
}

// Absorb makes a Map part of the step, if it reads some of the step's results, each only where it was computed.
func (t *Convolution) Absorb(m *compile.Map) bool {
	maps := append(slices.Clip(t.absorbed), m)
	e, ok := planEpilogue(t.conv.Out, maps, 1, 2*t.layout.Run)
	if !ok && t.layout.Groups == 1 && t.layout.Phases == 1 {
		if e, ok = planEpilogue(t.conv.Out, maps, 2, 2*t.layout.Run); ok {
			_, ok = t.tile(e)
		}
	}
	if ok = ok && !slices.ContainsFunc(e.stores, inBuffer(t.Operand.Buffer)); ok {
		t.epilogue = e
	}
	return ok
}

// DropStores keeps from memory the results whose buffers are needless.
func (t *Convolution) DropStores(needless func(*compile.Buffer) bool) {
	t.stores = slices.DeleteFunc(t.stores, func(v compile.View) bool { return needless(v.Buffer) })
}

func planEpilogue(result compile.View, maps []*compile.Map, parts, run int) (e epilogue, ok bool) {
	channels, terms := result.Shape[2], 0
	e.absorbed = maps
	if e.sums, ok = cut(result, channels, parts); !ok {
		return e, false
	}
	e.stores = slices.Clone(e.sums)
	for _, m := range maps {
		pieces := m.Shape.Size() * parts / result.Shape.Size()
		if pieces*result.Shape.Size() != m.Shape.Size()*parts || pieces > parts {
			return e, false
		}
		stages, ok := cutMap(m, channels/parts*pieces, pieces)
		if terms += len(m.Terms); !ok || slices.ContainsFunc(stages, func(stage *compile.Map) bool { return !e.add(stage, run) }) {
			return e, false
		}
	}
	return e, terms <= maxEpilogueTerms && len(e.loads)+len(e.stores) <= maxEpilogueViews*parts
}

// add appends a stage. It reports false unless vectors can move its views, and no buffer is both loaded and stored.
func (e *epilogue) add(stage *compile.Map, run int) bool {
	e.stages = append(e.stages, stage)
	for _, v := range stage.In {
		if slices.ContainsFunc(e.stores, v.Same) || slices.ContainsFunc(e.loads, v.Same) {
			continue
		}
		if slices.ContainsFunc(e.stores, inBuffer(v.Buffer)) || !inRuns(v, run) && !broadcastsChannels(v) {
			return false
		}
		e.loads = append(e.loads, v)
	}
	e.stores = append(e.stores, stage.Out...)
	return !slices.ContainsFunc(stage.Out, func(v compile.View) bool {
		return !inRuns(v, run) || slices.ContainsFunc(e.loads, inBuffer(v.Buffer))
	})
}

// roomForSums leaves more registers to an epilogue that loads several tensors. A bias, being the same in each row, is none.
func (e *epilogue) roomForSums() int {
	tensors := 0
	for _, v := range e.loads {
		if slices.Max(v.Strides[:len(v.Strides)-1]) > 0 {
			tensors++
		}
	}
	if tensors > len(e.sums) {
		return maxSums * 3 / 4
	}
	return maxSums
}

func inBuffer(b *compile.Buffer) func(compile.View) bool {
	return func(v compile.View) bool { return v.Buffer == b }
}

func broadcastsChannels(v compile.View) bool { return v.Strides[len(v.Strides)-1] == 0 }

// cut views the same elements as rows of so many channels, in so many slices. Equal slices come out the Same.
func cut(v compile.View, channels, pieces int) ([]compile.View, bool) {
	var all []compile.View
	whole, ok := inRowsOf(v, channels)
	for i := 0; ok && i < pieces; i++ {
		piece, _ := inRowsOf(whole.Sliced(len(whole.Shape)-1, i*channels/pieces, channels/pieces), channels/pieces)
		all = append(all, piece)
	}
	return all, ok
}

func inRowsOf(v compile.View, channels int) (compile.View, bool) {
	shape := slices.Clone(compile.Collapse(&v))
	last := &shape[len(shape)-1]
	if *last%channels != 0 {
		return v, false
	}
	*last /= channels
	return v.Reshaped(append(shape, channels)...)
}

// cutMap returns a Map for each slice of the channels. Their views differ in shape, as cut leaves them.
func cutMap(m *compile.Map, channels, pieces int) (stages []*compile.Map, ok bool) {
	for range pieces {
		stages = append(stages, &compile.Map{In: slices.Clone(m.In), Out: slices.Clone(m.Out), Terms: m.Terms, Results: m.Results})
	}
	for i, v := range compile.Views(m) {
		views, ok := cut(*v, channels, pieces)
		if !ok {
			return nil, false
		}
		for piece, stage := range stages {
			*compile.Views(stage)[i] = views[piece]
		}
	}
	return stages, true
}

// write returns the code for a run of sums. The loads, then the stores, are the kernel's arguments from first on.
func (e *epilogue) write(run, first int) string {
	var w source
	values := slices.Concat(e.sums, e.loads)
	for part := range e.sums {
		w.line("auto v%d = sums[%[1]d];", part)
	}
	for i, v := range e.loads {
		if broadcastsChannels(v) {
			w.line("auto v%d = repeat<%d>(get(p%d[%s]));", len(e.sums)+i, run, first+i, place(v))
		} else {
			w.line("auto v%d = load<%d>(p%d + (%s));", len(e.sums)+i, run, first+i, place(v))
		}
	}
	for _, stage := range e.stages {
		for _, v := range stage.Out {
			w.line("Floats<%d> v%d;", run, len(values))
			values = append(values, v)
		}
		var args []string
		for _, v := range compile.Views(stage) {
			args = append(args, fmt.Sprintf("v%d.at[j]", slices.IndexFunc(values, v.Same)))
		}
		w.line("#pragma unroll")
		w.line("for (int j = 0; j < %d; j++) {\n%s  formula(%s);\n  }", run, formula(stage), strings.Join(args, ", "))
	}
	for i, v := range e.stores {
		w.line("storeIf(live, p%d + (%s), v%d);", first+len(e.loads)+i, place(v), slices.IndexFunc(values, v.Same))
	}
	return w.String()
}

// place returns the expression for how far a view's element at row and channel is from its first.
func place(v compile.View) string {
	last := len(v.Shape) - 1
	sum := fmt.Sprintf("channel * %d", v.Strides[last])
	for axis, length := range v.Shape[:last] {
		index := fmt.Sprintf("row / %d", v.Shape[axis+1:last].Size())
		if axis > 0 {
			index += fmt.Sprintf(" %% %d", length)
		}
		if length > 1 && v.Strides[axis] != 0 {
			sum += fmt.Sprintf(" + (int)(%s) * %d", index, v.Strides[axis])
		}
	}
	return sum
}
