package cuda

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/kernel"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/nv"
	"github.com/syrinx-tts/syrinx/internal/compile"
)

// program implements graph.Program. Its plan's steps are kernel.Launches, calls, AllSums, Hosts and Loops.
type program struct {
	device *Device
	plan   *compile.Plan
	halves kernel.Halves
	layout compile.Layout

	own     nv.Ptr                     // holds the constants and derived buffers
	lasting map[*compile.Buffer]nv.Ptr // those, and the variables
	results [][]float32

	warm        bool // has run once, so the libraries have done their lazy set-up, which a capture forbids
	replay      *replay
	stopwatches map[compile.Step]*stopwatch
	closed      bool
}

// Compile prepares the outputs and the graph's assignments. It takes all the memory that a run will need.
func (d *Device) Compile(g *graph.Graph, outputs ...graph.Value) (graph.Program, error) {
	options := compile.Options{WeightOrder: weightOrder, NoAddends: true, RealFFT: true}
	if d.exchange != nil {
		options.Workers = d.exchange.workers
	}
	plan, err := compile.Lower(g, outputs, options)
	if err != nil {
		return nil, err
	}
	p := &program{device: d, plan: plan, halves: kernel.Halves{}, lasting: map[*compile.Buffer]nv.Ptr{}, stopwatches: map[compile.Step]*stopwatch{}}
	d.programs = append(d.programs, p)
	if err := d.do(p.prepare); err != nil {
		_ = p.Close() // the first error is the cause
		return nil, err
	}
	return p, nil
}

func (p *program) prepare() error {
	d := p.device
	if err := p.translate(); err != nil {
		return err
	}
	steps := slices.Concat(p.plan.Setup, p.plan.Steps)
	var launches []*kernel.Launch
	for _, step := range flatten(steps...) {
		if l, ok := step.(*kernel.Launch); ok {
			launches = append(launches, l)
		}
	}
	if err := d.loadKernels(launches); err != nil {
		return err
	}
	if err := p.allocate(compile.Buffers(steps)); err != nil {
		return err
	}
	if err := p.issue(p.plan.Setup, d.stream); err != nil {
		return err
	}
	return d.wait()
}

func (p *program) allocate(buffers []*compile.Buffer) (err error) {
	d, offsets, total := p.device, map[*compile.Buffer]nv.Ptr{}, compile.Alignment
	for _, b := range buffers {
		switch b.Kind {
		case compile.Variable:
			if p.lasting[b], err = d.variable(b.Variable); err != nil {
				return err
			}
		case compile.Constant, compile.Derived:
			offsets[b], total = nv.Ptr(total), total+padded(p.bytes(b))
		}
	}
	if p.own, err = d.alloc(total); err != nil {
		return err
	}
	var constants []transfer
	for b, offset := range offsets {
		if p.lasting[b] = p.own + offset; b.Kind == compile.Constant {
			constants = append(constants, transfer{p.lasting[b], b.Data})
		}
	}
	for _, b := range p.plan.Outputs {
		p.results = append(p.results, make([]float32, b.Size))
	}
	return cmp.Or(p.reserve(), d.upload(constants...))
}

func (p *program) base(b *compile.Buffer) nv.Ptr {
	if b.Kind.InArena() {
		return p.device.arena.base + nv.Ptr(p.layout.Offsets[b])
	}
	return p.lasting[b]
}

// address returns where element number i of a buffer is. It may lie outside, for a padded convolution.
func (p *program) address(b *compile.Buffer, i int) nv.Ptr {
	return p.base(b) + nv.Ptr(i*p.halves.ElementSize(b))
}

func (p *program) Run(inputs map[string][]float32) ([][]float32, error) {
	if p.closed {
		return nil, errClosed
	}
	if err := p.plan.CheckInputs(inputs); err != nil {
		return nil, err
	}
	d := p.device
	err := d.do(func() error {
		// A program that did not fit may have left the device without an arena.
		if err := d.reserve(p.layout.Bytes); err != nil {
			return err
		}
		var in, out []transfer
		for _, b := range p.plan.Inputs {
			in = append(in, transfer{p.base(b), inputs[b.Name]})
		}
		for i, b := range p.plan.Outputs {
			out = append(out, transfer{p.base(b), p.results[i]})
		}
		if err := d.upload(in...); err != nil {
			return err
		}
		if err := p.start(); err != nil {
			return err
		}
		if err := d.download(out...); err != nil || !d.Profiling() {
			return err
		}
		return p.readStopwatches()
	})
	if err != nil {
		return nil, err
	}
	return p.results, nil
}

// start queues one run.
func (p *program) start() error {
	d := p.device
	if !p.warm && d.debug.plan {
		fmt.Fprintln(os.Stderr, p.formatPlan())
	}
	if !p.warm || d.debug.serial {
		err := p.issue(p.plan.Steps, d.stream)
		p.warm = err == nil
		return err
	}
	if p.replay == nil || p.replay.arena != d.arena.base || p.replay.timed != d.Profiling() {
		if err := p.dropReplay(); err != nil {
			return err
		}
		if err := p.capture(); err != nil {
			return err
		}
	}
	return p.launchReplay()
}

// issue queues steps on a stream, in order, with loops unrolled.
func (p *program) issue(steps []compile.Step, s nv.Stream) error {
	for _, step := range steps {
		loop, ok := step.(*compile.Loop)
		if !ok {
			loop = &compile.Loop{Steps: 1, Body: []compile.Step{step}}
		}
		for t := range loop.Steps {
			if loop.Backward {
				t = loop.Steps - 1 - t
			}
			for _, inner := range loop.Body {
				if err := p.watch(inner, t, s); err != nil {
					what := p.describe(inner)
					return inStep(inner, fmt.Errorf("%s %s: %w", what.Kind, what.Shape, err))
				}
			}
		}
	}
	return nil
}

// watch launches a step, timed if profiling, and waits for it if debugging.
func (p *program) watch(step compile.Step, iteration int, s nv.Stream) error {
	launch := p.launch
	if p.device.Profiling() {
		launch = p.timed
	}
	if err := launch(step, iteration, s); err != nil || !p.device.debug.serial {
		return err
	}
	return p.device.wait()
}

// addresses returns where the step's views start in an iteration.
func (p *program) addresses(step compile.Step, iteration int) []nv.Ptr {
	views := compile.Views(step)
	at := make([]nv.Ptr, len(views))
	for i, v := range views {
		at[i] = p.address(v.Buffer, v.Offset+iteration*v.PerStep)
	}
	return at
}

func (p *program) launch(step compile.Step, iteration int, s nv.Stream) error {
	d, at := p.device, p.addresses(step, iteration)
	switch step := step.(type) {
	case *kernel.Launch:
		var pinner runtime.Pinner // C reaches the addresses through an array of pointers to them
		defer pinner.Unpin()
		pinner.Pin(&at[0])
		args := make([]*nv.Ptr, len(at))
		for i := range at {
			args[i] = &at[i]
		}
		return d.driver.LaunchKernel(d.kernels.functions[step.Name],
			uint32(step.Blocks), uint32(step.Splits), 1, uint32(step.Threads), 1, 1, uint32(step.Shared), s, &args[0], nil)
	case *call:
		return step.run(s, at, p.halves[step.out.Buffer])
	case *compile.AllSum:
		return d.exchange.sumNow(at[0], at[1], step.In.Shape.Size(), s)
	case *compile.Host:
		return d.callHost(step, at)
	}
	return fmt.Errorf("the CUDA back end has no step %T", step)
}

func (p *program) Bytes() int { return p.layout.Bytes }

func (p *program) Close() error {
	if p.closed || p.device.context == 0 {
		return nil
	}
	// After a failed exchange the GPU may never go idle, which freeing waits for. Device.Close deals with that.
	if e := p.device.exchange; e != nil && e.failed {
		return nil
	}
	return p.device.do(p.free)
}

func (p *program) free() error {
	d := p.device
	p.closed = true
	d.programs = slices.DeleteFunc(d.programs, func(other *program) bool { return other == p })
	return cmp.Or(p.dropReplay(), p.dropStopwatches(), d.release(&p.own))
}
