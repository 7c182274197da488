// Package cpu runs graphs on the processor's cores, in float32.
//
// Each step of a plan becomes a job: tasks that a pool of threads shares out. Pointwise formulas
// and reductions are evaluated over cache-sized tiles. Matrix products and all convolutions become
// one kind of correlation, served by one product kernel. Runs of steps that work row by row are
// chained, so that their tensors pass through the cache once.
//
// The order of every sum follows from shapes alone: results are the same from run to run, and for
// any number of threads.
package cpu

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/cpu/kernel"
	"github.com/syrinx-tts/syrinx/internal/collective"
	"github.com/syrinx-tts/syrinx/internal/profile"
)

// Options configure a device. The zero value uses all cores, alone.
type Options struct {
	// Threads is the number of cores to use.
	Threads int
	// Group is the workers over which an AllSum adds.
	Group collective.Group
	// HalfWeights stores as float16 the large, fixed weights of matrix products inside a scan, such
	// as a decoder's at synthesis, whose time goes on reading them. All arithmetic stays float32.
	HalfWeights bool
	// Borrow, if set, picks the variables in whose own Data the device computes, in place of a copy, until
	// they are first pulled. Their Data then changes with every assignment.
	Borrow func(*graph.Variable) bool
}

// Device is a [graph.Device].
type Device struct {
	profile.Ledger

	kernels     *kernel.Set
	threads     int
	group       collective.Group
	pool        *pool
	halfWeights bool
	borrows     func(*graph.Variable) bool

	variables map[*graph.Variable]home
	fixed     map[recipe]*fixedMemory
	versions  map[*graph.Variable]int // how often each may have changed
	storage   []*kernel.Region        // of the variables
	programs  map[*program]bool
	arena     *kernel.Region // the buffers of one run, then the workers' scratch
	failure   error          // of the current run
}

var errClosed = errors.New("the CPU device or its program is closed")

// New returns a device that uses the widest vector instructions this processor has.
func New(options Options) *Device { return newDevice(options, kernel.Sets()[0]) }

func newDevice(options Options, kernels *kernel.Set) *Device {
	d := &Device{
		kernels: kernels, threads: options.Threads, group: options.Group, halfWeights: options.HalfWeights, borrows: options.Borrow,
		variables: map[*graph.Variable]home{}, versions: map[*graph.Variable]int{},
		fixed: map[recipe]*fixedMemory{}, programs: map[*program]bool{},
	}
	if d.threads <= 0 {
		d.threads = runtime.GOMAXPROCS(0)
	}
	if d.group == nil {
		d.group = collective.Solo()
	}
	workers := make([]*worker, d.threads)
	for i := range workers {
		workers[i] = &worker{kernels: kernels}
	}
	d.pool = newPool(workers)
	return d
}

// Name describes the device.
func (d *Device) Name() string {
	if d.threads == 1 {
		return fmt.Sprintf("CPU (%s, 1 thread, float32)", d.kernels.Name)
	}
	return fmt.Sprintf("CPU (%s, %d threads, float32)", d.kernels.Name, d.threads)
}

// Close stops the threads, and frees the variables and all programs.
func (d *Device) Close() error {
	d.pool.stop()
	for p := range d.programs {
		p.free()
	}
	for _, region := range d.storage {
		region.Free()
	}
	d.arena.Free()
	d.variables, d.storage, d.arena = nil, nil, nil
	return nil
}

// execute runs jobs in order, until one fails.
func (d *Device) execute(jobs []*entry) {
	for _, e := range jobs {
		switch {
		case d.failure != nil:
			return
		case d.Profiling() && e.Kind != "": // a loop's body has the timings
			d.runTimed(e)
		default:
			d.pool.run(e.job)
		}
	}
}

func (d *Device) setIteration(t int) {
	for _, w := range d.pool.workers {
		w.iteration = t
	}
}
