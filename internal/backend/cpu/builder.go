package cpu

import (
	"fmt"
	"math"
	"slices"

	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// Memory of the back end's own, numbered before the plan's buffers.
const (
	scratchBuffer = iota // a worker's, for one task
	stagingBuffer        // shared, for one step of the plan
	literalBuffer        // the program's numbers, each repeated to fill a vector
	ownBuffers
)

// needs are the sizes, in elements, of the memory that a program's jobs use.
type needs struct{ scratch, addrs, staging int }

// builder turns steps into jobs.
type builder struct {
	*Device
	needs    needs
	buffers  map[*compile.Buffer]int
	uses     map[int]int     // of each buffer, by the jobs of a run
	literals []uint32        // bits
	staging  *compile.Buffer // stands for stagingBuffer in steps of our own making

	recipes    map[*compile.Buffer]recipe
	packedFrom map[*compile.Buffer]bool // what the packers read

	jobs       []*entry // the list being built
	packers    []*entry // of fixed weights, to run once after the plan's setup
	fixedReady bool     // the jobs being built find Fixed buffers filled
	staged     int      // floats of staging that the current step has taken
	current    compile.Step

	// Inside a loop: the jobs that come before it, and the buffers it changes.
	beforeLoop []*entry
	changing   map[*compile.Buffer]bool
}

func newBuilder(d *Device) *builder {
	return &builder{
		Device: d, buffers: map[*compile.Buffer]int{}, uses: map[int]int{}, staging: &compile.Buffer{},
		recipes: map[*compile.Buffer]recipe{}, packedFrom: map[*compile.Buffer]bool{},
	}
}

func (b *builder) index(buffer *compile.Buffer) int {
	if buffer == b.staging {
		return stagingBuffer
	}
	if _, ok := b.buffers[buffer]; !ok {
		b.buffers[buffer] = ownBuffers + len(b.buffers)
	}
	return b.buffers[buffer]
}

func (b *builder) place(v compile.View) place {
	b.uses[b.index(v.Buffer)]++
	return place{b.index(v.Buffer), v.Offset, v.PerStep}
}

func (b *builder) needScratch(floats int) {
	b.needs.scratch = max(b.needs.scratch, ints.RoundUp(floats, lineFloats))
}

// stage takes shared memory that lasts until the end of the current step, loop or chain.
func (b *builder) stage(floats int) place {
	at := place{buffer: stagingBuffer, offset: b.staged}
	b.staged += ints.RoundUp(floats, lineFloats)
	b.needs.staging = max(b.needs.staging, b.staged)
	return at
}

// stagingView views staged memory as a dense tensor.
func (b *builder) stagingView(at place, shape ...int) compile.View {
	v := compile.Whole(b.staging, shape...)
	v.Offset = at.offset
	return v
}

// vectorOf returns a vector that holds x in every lane.
func (b *builder) vectorOf(x float32) place {
	i := slices.Index(b.literals, math.Float32bits(x))
	if i < 0 {
		i, b.literals = len(b.literals), append(b.literals, math.Float32bits(x))
	}
	return place{buffer: literalBuffer, offset: i * lineFloats}
}

// build returns the jobs of a list of steps.
func (b *builder) build(steps []compile.Step) []*entry {
	b.jobs = nil
	for _, step := range steps {
		b.staged = 0
		b.step(step)
	}
	return b.jobs
}

// add appends a job that does the current step's work.
func (b *builder) add(j job) { b.jobs = append(b.jobs, &entry{job: j, Timing: describe(b.current)}) }

// helper returns a job that prepares or completes the current step's work.
func (b *builder) helper(what string, j job) *entry {
	return &entry{job: j, Path: b.current.Source().Path, Kind: what, Shape: describe(b.current).Shape}
}

func (b *builder) step(step compile.Step) {
	b.current = step
	switch s := step.(type) {
	case *compile.Map:
		b.add(b.newMapping(s, outsideChain(s.In...), outsideChain(s.Out...)))
	case *compile.Reduce:
		b.reduce(s)
	case *compile.MatMul:
		b.matMul(s)
	case *compile.Conv:
		b.conv(s)
	case *scaledConv:
		b.scaledConv(s)
	case *compile.Gather:
		b.add(b.newGather(s))
	case *compile.STFT:
		b.stft(s)
	case *compile.AllSum:
		b.add(&exchange{b.Device, b.place(s.In), b.place(s.Out), s.In.Shape.Size()})
	case *compile.Host:
		b.add(b.newHostCall(s))
	case *compile.Loop:
		b.loop(s)
	case *chain:
		b.chain(s)
	default:
		panic(fmt.Sprintf("cpu: no kernel for a %T", step))
	}
}

// spread views a reduction's output in the shape of its input.
func spread(r *compile.Reduce, out compile.View) compile.View {
	out.Shape, out.Strides = r.Shape, slices.Clone(out.Strides)
	clear(out.Strides[r.First:r.End])
	return out
}

func (b *builder) reduce(r *compile.Reduce) {
	build := func(out compile.View) *reduction {
		return b.newReduction(r, outsideChain(r.In...), outsideChain(spread(r, out))[0], true)
	}
	job := build(r.Out)
	if job.parts.count() == 1 {
		b.add(job)
		return
	}
	partials := b.stage(job.parts.count() * job.stride)
	b.add(build(b.stagingView(partials, r.Out.Shape...)))
	b.step(b.total(r, partials, job.parts.count()))
}

// total returns the step that folds the staged outputs of a reduction's parts into its output.
func (b *builder) total(r *compile.Reduce, partials place, parts int) *compile.Reduce {
	in := b.stagingView(partials, parts, r.Out.Shape.Size())
	total := &compile.Reduce{Origin: r.Origin, Shape: in.Shape, In: []compile.View{in}, Terms: []compile.Term{{Kind: compile.Load}}}
	total.Fn, total.End = r.Fn, 1
	total.Out, _ = r.Out.Reshaped(1, r.Out.Shape.Size())
	return total
}

// loop is the job of a Loop step. It hands out its body's jobs itself.
type loop struct {
	device   *Device
	steps    int
	backward bool
	body     []*entry
}

func (b *builder) loop(l *compile.Loop) {
	b.beforeLoop, b.jobs, b.changing = b.jobs, nil, map[*compile.Buffer]bool{}
	for _, v := range l.Writes() {
		b.changing[v.Buffer] = true
	}
	for _, step := range l.Body {
		b.step(step)
	}
	b.jobs = append(b.beforeLoop, &entry{job: &loop{b.Device, l.Steps, l.Backward, b.jobs}})
	b.beforeLoop, b.changing = nil, nil
}

func (l *loop) tasks() int { return 1 }

func (l *loop) run(*worker, int) {
	for t := range l.steps {
		if l.backward {
			t = l.steps - 1 - t
		}
		l.device.setIteration(t)
		l.device.execute(l.body)
	}
	l.device.setIteration(0)
}

// exchange is the job of an AllSum step.
type exchange struct {
	device  *Device
	in, out place
	size    int
}

func (e *exchange) tasks() int { return 1 }

func (e *exchange) run(w *worker, _ int) {
	out := w.addr(e.out).Floats(e.size)
	copy(out, w.addr(e.in).Floats(e.size))
	e.device.failure = e.device.group.AllSum(out)
}
