package cpu

import (
	"maps"
	"math"
	"runtime"
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/cpu/kernel"
	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// program is a [graph.Program].
type program struct {
	device  *Device
	plan    *compile.Plan
	jobs    []*entry
	needs   needs
	layout  compile.Layout
	buffers map[*compile.Buffer]int

	own       *kernel.Region          // literals and small fixed buffers
	fixed     map[int]*fixedMemory    // the large ones
	bases     []kernel.Addr           // of the buffers outside the arena
	placed    []placement             // of those inside it
	variables map[int]*compile.Buffer // by buffer; a pull may move them, so each run looks them up
	results   [][]float32             // copies, so that no caller holds memory that can be unmapped
}

type placement struct{ buffer, offset int }

// Compile prepares the outputs and all of the graph's assignments.
func (d *Device) Compile(g *graph.Graph, outputs ...graph.Value) (graph.Program, error) {
	if d.variables == nil {
		return nil, errClosed
	}
	plan, err := compile.Lower(g, outputs, compile.Options{Workers: d.group.Size()})
	if err != nil {
		return nil, err
	}
	plan.Steps = linkChains(foldScales(plan.Steps))
	return d.load(plan)
}

// load turns a plan into a program, and runs its setup.
func (d *Device) load(plan *compile.Plan) (_ graph.Program, err error) {
	if err := d.adopt(compile.Buffers(slices.Concat(plan.Setup, plan.Steps))); err != nil {
		return nil, err
	}
	b := newBuilder(d)
	for _, step := range plan.Setup {
		b.note(step)
	}
	b.fixedReady = true
	jobs := b.build(plan.Steps)
	uses := maps.Clone(b.uses)
	b.fixedReady = false
	setup := append(b.build(b.needed(plan.Setup)), b.packers...)
	p := &program{
		device: d, plan: plan, jobs: jobs, buffers: b.buffers,
		fixed: map[int]*fixedMemory{}, variables: map[int]*compile.Buffer{},
	}
	for _, buffer := range slices.Concat(plan.Inputs, plan.Outputs) {
		b.index(buffer)
	}
	p.needs = b.needs
	p.layout = compile.Arrange(plan, func(b *compile.Buffer) int { return b.Size * kernel.FloatSize })

	d.programs[p] = true
	if err = p.allocate(b); err == nil {
		err = p.run(setup, nil)
	}
	if err != nil {
		p.free()
		return nil, err
	}
	p.settle(uses)
	return p, nil
}

// allocate gives every buffer its place, and fills those whose values are known.
func (p *program) allocate(b *builder) (err error) {
	literals := b.literals
	byIndex := make([]*compile.Buffer, len(p.buffers))
	size := len(literals) * lineFloats
	for buffer, index := range p.buffers {
		if byIndex[index-ownBuffers] = buffer; buffer.Size < minShared && !buffer.Kind.InArena() {
			size += ints.RoundUp(buffer.Size, lineFloats)
		}
	}
	if p.own, err = kernel.Allocate(size); err != nil {
		return err
	}
	take := carve(p.own)
	p.bases = make([]kernel.Addr, ownBuffers+len(byIndex))
	p.bases[literalBuffer] = take(len(literals) * lineFloats)
	for i := range len(literals) * lineFloats {
		*p.bases[literalBuffer].Plus(i).Float() = math.Float32frombits(literals[i/lineFloats])
	}
	for i, buffer := range byIndex {
		if offset, ok := p.layout.Offsets[buffer]; ok {
			p.placed = append(p.placed, placement{ownBuffers + i, offset / kernel.FloatSize})
		} else if buffer.Kind == compile.Variable {
			p.variables[ownBuffers+i] = buffer
		} else if !buffer.Kind.InArena() {
			if err := p.hold(ownBuffers+i, buffer, b.recipeOf(buffer), take); err != nil {
				return err
			}
		}
	}
	for _, buffer := range p.plan.Outputs {
		p.results = append(p.results, make([]float32, buffer.Size))
	}
	return nil
}

// hold gives a constant or derived buffer its memory, from take if it is small.
func (p *program) hold(index int, b *compile.Buffer, r recipe, take func(floats int) kernel.Addr) error {
	if b.Size < minShared {
		p.bases[index] = take(b.Size)
	} else {
		m, err := p.device.memoryFor(r, b.Size)
		if err != nil {
			return err
		}
		p.fixed[index], p.bases[index] = m, m.Addr()
	}
	copy(p.bases[index].Floats(b.Size), b.Data)
	return nil
}

// carve returns a function that hands out a region in pieces that start on cache lines.
func carve(region *kernel.Region) func(floats int) kernel.Addr {
	next := region.Addr()
	return func(floats int) (piece kernel.Addr) {
		piece, next = next, next.Plus(ints.RoundUp(floats, lineFloats))
		return piece
	}
}

// Run computes the outputs.
func (p *program) Run(inputs map[string][]float32) ([][]float32, error) {
	if !p.device.programs[p] {
		return nil, errClosed
	}
	if err := p.plan.CheckInputs(inputs); err != nil {
		return nil, err
	}
	for _, b := range p.variables {
		if !b.Fixed {
			p.device.versions[b.Variable]++
		}
	}
	if err := p.run(p.jobs, inputs); err != nil {
		return nil, err
	}
	for i, buffer := range p.plan.Outputs {
		copy(p.results[i], p.elements(buffer))
	}
	return p.results, nil
}

func (p *program) elements(b *compile.Buffer) []float32 {
	return p.device.pool.workers[0].bases[p.buffers[b]].Floats(b.Size)
}

func (p *program) run(jobs []*entry, inputs map[string][]float32) error {
	d := p.device
	if err := p.bind(); err != nil {
		return err
	}
	for _, buffer := range p.plan.Inputs {
		copy(p.elements(buffer), inputs[buffer.Name])
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer d.kernels.RestoreDenormals(d.kernels.FlushDenormals())
	d.failure = nil
	d.execute(jobs)
	return d.failure
}

// bind makes the device's arena large enough, and points the workers at this program's memory.
func (p *program) bind() (err error) {
	d := p.device
	if floats := p.Bytes() / kernel.FloatSize; d.arena.Len() < floats {
		d.arena.Free()
		if d.arena, err = kernel.Allocate(floats); err != nil {
			return err
		}
	}
	take := carve(d.arena)
	buffers := take(p.layout.Bytes / kernel.FloatSize)
	for _, at := range p.placed {
		p.bases[at.buffer] = buffers.Plus(at.offset)
	}
	for index, b := range p.variables {
		p.bases[index] = d.variables[b.Variable].Addr
	}
	p.bases[stagingBuffer] = take(p.needs.staging)
	for _, w := range d.pool.workers {
		clear(take(zeroFloats).Floats(zeroFloats))
		w.scratch = take(p.needs.scratch)
		w.bases = append(w.bases[:0], p.bases...)
		w.bases[scratchBuffer] = w.scratch
		w.addrs = slices.Grow(w.addrs[:0], p.needs.addrs)[:p.needs.addrs]
	}
	return nil
}

// Bytes is the size of the arena that the program needs.
func (p *program) Bytes() int {
	return p.layout.Bytes + (p.needs.staging+p.device.threads*(zeroFloats+p.needs.scratch))*kernel.FloatSize
}

// Close frees the program's constants and packed weights.
func (p *program) Close() error {
	p.free()
	return nil
}

func (p *program) free() {
	for _, m := range p.fixed {
		p.device.release(m)
	}
	clear(p.fixed)
	p.own.Free()
	delete(p.device.programs, p)
}
