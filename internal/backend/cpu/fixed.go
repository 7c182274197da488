package cpu

import "github.com/syrinx-tts/syrinx/internal/backend/cpu/kernel"

// minShared is the size, in floats, from which a fixed buffer has memory of its own.
const minShared = 4 << 10

// fixedMemory holds a large buffer that never changes once a program's setup has run. Programs share it.
type fixedMemory struct {
	*kernel.Region
	recipe recipe
	users  int
}

// memoryFor returns the memory that a recipe has filled, or else fresh memory for so many floats.
func (d *Device) memoryFor(r recipe, floats int) (*fixedMemory, error) {
	if m := d.fixed[r]; m != nil {
		m.users++
		return m, nil
	}
	region, err := kernel.Allocate(floats)
	return &fixedMemory{region, r, 1}, err
}

func (d *Device) release(m *fixedMemory) {
	if m.users--; m.users > 0 {
		return
	}
	if m.Free(); d.fixed[m.recipe] == m {
		delete(d.fixed, m.recipe)
	}
}

// settle frees the fixed buffers that only the setup needed, and offers the others to later programs.
func (p *program) settle(uses map[int]int) {
	for buffer, m := range p.fixed {
		if uses[buffer] == 0 {
			p.device.release(m)
			delete(p.fixed, buffer)
		} else if p.device.fixed[m.recipe] == nil {
			p.device.fixed[m.recipe] = m
		}
	}
}
