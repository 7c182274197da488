package cpu

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/safetensors"
)

// A recipe names a fixed buffer by how it is made. The programs of one model at several shapes derive
// and pack the same weights, and by their recipes only the first has to.
type recipe [sha256.Size]byte

func mix(parts ...any) recipe { return sha256.Sum256(fmt.Appendln(nil, parts...)) }

// recipeOf names a variable or a constant, or what the steps noted so far have made of a buffer.
func (b *builder) recipeOf(buffer *compile.Buffer) recipe {
	if _, ok := b.recipes[buffer]; !ok {
		data := sha256.Sum256(safetensors.Tensor{Data: buffer.Data}.Bytes())
		b.recipes[buffer] = mix(buffer.Size, fmt.Sprintf("%p", buffer.Variable), b.versions[buffer.Variable], data)
	}
	return b.recipes[buffer]
}

// note adds a step of the setup to the recipes of the buffers that it writes.
func (b *builder) note(step compile.Step) {
	views := compile.Views(step)
	buffers, operands := make([]*compile.Buffer, len(views)), make([]recipe, len(views))
	for i, v := range views {
		buffers[i], operands[i], v.Buffer = v.Buffer, b.recipeOf(v.Buffer), nil // its address means nothing
	}
	work := mix(fmt.Sprintf("%T %v", step, step), operands)
	for i, v := range views {
		v.Buffer = buffers[i]
	}
	for i, v := range step.Writes() {
		b.recipes[v.Buffer] = mix(work, i)
	}
}

// packingOf names a product's packed weights, by all that their packing reads.
func (b *builder) packingOf(f packable, c *correlation, source *compile.Buffer) recipe {
	l, w := f.layout(), c.weights
	w.buffer = 0
	return mix(b.recipeOf(source), fmt.Sprintf("%T", f), w, c.taps, c.tapStep, c.phases[0].tap, l.sets, l.slots, l.panels, l.depths, l.packing)
}

// lacks reports whether no earlier program has made a buffer.
func (b *builder) lacks(buffer *compile.Buffer) bool { return b.fixed[b.recipeOf(buffer)] == nil }

// needed returns the steps of the setup that it takes to make what the jobs so far read.
func (b *builder) needed(setup []compile.Step) (steps []compile.Step) {
	wanted := map[*compile.Buffer]bool{}
	for buffer, index := range b.buffers {
		wanted[buffer] = b.uses[index] > 0 || b.packedFrom[buffer]
	}
	for _, step := range slices.Backward(setup) {
		if slices.ContainsFunc(step.Writes(), func(v *compile.View) bool { return wanted[v.Buffer] && (v.Buffer.Kind.InArena() || b.lacks(v.Buffer)) }) {
			steps = append(steps, step)
			for _, v := range step.Reads() {
				wanted[v.Buffer] = true
			}
		}
	}
	slices.Reverse(steps)
	return steps
}
