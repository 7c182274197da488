// Package cuda runs graphs on an NVIDIA GPU.
//
// Compile lowers a graph, routes each step to a library or a generated kernel (route.go), picks the buffers to store
// in bfloat16 (precision.go), and lays the buffers out (layout.go). A program's first run launches its steps one by
// one; later runs replay them as CUDA graphs (capture.go) in which independent steps overlap (schedule.go). Libraries
// are loaded at run time, when first needed.
package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/nv"
	"github.com/syrinx-tts/syrinx/internal/collective"
	"github.com/syrinx-tts/syrinx/internal/profile"
)

// The precisions.
const (
	// BF16 multiplies wide matrices in bfloat16, and stores the activations between such products in it.
	BF16 = "bf16"
	// FP32 is float32 throughout, without TF32.
	FP32 = "fp32"
)

// Options choose a GPU and how to use it.
type Options struct {
	// Index is the GPU's place in Devices.
	Index int
	// Precision is BF16, the default, or FP32.
	Precision string
	// Group holds the workers that AllSum adds over, all of which must call New. Nil means this one alone.
	Group collective.Group
}

// Device is one GPU. It implements graph.Device.
type Device struct {
	profile.Ledger

	info      Info
	precision string
	debug     switches

	driver      *nv.Driver
	driverMajor int
	context     nv.Context
	stream      nv.Stream
	lanes       []nv.Stream // only ever captured

	kernels  kernelStore
	blas     *blas
	dnn      *dnn
	fft      *fft
	exchange *exchange // nil for a lone worker

	variables map[*graph.Variable]nv.Ptr
	arena     arena
	staging   []float32 // page-locked, and not Go's
	programs  []*program
	cleanups  []func() error // run last to first by Close
}

var errClosed = errors.New("the GPU, or this program on it, has been closed")

// New opens a GPU.
func New(options Options) (*Device, error) {
	d := &Device{precision: cmp.Or(options.Precision, BF16), variables: map[*graph.Variable]nv.Ptr{}}
	if d.precision != BF16 && d.precision != FP32 {
		return nil, fmt.Errorf("precision is %q; a GPU takes %q or %q", options.Precision, BF16, FP32)
	}
	var err error
	if d.debug, err = parseSwitches(os.Getenv(debugVariable)); err != nil {
		return nil, err
	}
	if err := d.open(options.Index); err != nil {
		return nil, fmt.Errorf("cannot use GPU %d: %w", options.Index, err)
	}
	if err := d.do(func() error { return d.start(cmp.Or(options.Group, collective.Solo())) }); err != nil {
		_ = d.Close() // the first error is the cause
		return nil, err
	}
	return d, nil
}

func (d *Device) open(index int) (err error) {
	if d.driver, d.driverMajor, err = startDriver(); err != nil {
		return err
	}
	var count, handle int32
	if err := d.driver.DeviceCount(&count); err != nil {
		return err
	}
	if index < 0 || index >= int(count) {
		return fmt.Errorf("the driver shows %d, numbered from 0; check CUDA_VISIBLE_DEVICES", count)
	}
	if d.info, handle, err = describe(d.driver, index); err != nil {
		return err
	}
	if err := d.info.Usable(); err != nil {
		return err
	}
	// The context is never released: the libraries keep loaded kernels in it for as long as the process lives.
	return d.driver.RetainContext(&d.context, handle)
}

func (d *Device) start(group collective.Group) (err error) {
	if d.stream, err = d.newStream(ordinary); err != nil {
		return err
	}
	d.lanes = make([]nv.Stream, laneCount)
	for i := range d.lanes {
		if d.lanes[i], err = d.newStream(ordinary); err != nil {
			return err
		}
	}
	d.atClose(d.freeMemory)
	d.debug.plan = d.debug.plan && group.Rank() == 0 // the others' are the same
	if err := d.startKernels(); err != nil || group.Size() == 1 {
		return err
	}
	return d.connect(group)
}

// do runs f on the GPU, which every exported method must.
func (d *Device) do(f func() error) error {
	if d.context == 0 {
		return errClosed
	}
	if err := inContext(d.driver, d.context, f); err != nil {
		return fmt.Errorf("%v: %w", d.info, err)
	}
	return nil
}

// inContext runs f with a context current. That is a property of a thread, so the goroutine must stay on one.
func inContext(driver *nv.Driver, context nv.Context, f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := driver.SetContext(context); err != nil {
		return err
	}
	return f()
}

func (d *Device) atClose(cleanup func() error) { d.cleanups = append(d.cleanups, cleanup) }

// The priorities of streams. The driver takes any number below its range for the highest.
const ordinary, urgent = 0, -100

func (d *Device) newStream(priority int32) (nv.Stream, error) {
	var s nv.Stream
	if err := d.driver.CreateStream(&s, nv.StreamNonBlocking, priority); err != nil {
		return 0, err
	}
	d.atClose(func() error { return d.driver.DestroyStream(s) })
	return s, nil
}

// wait returns once the GPU has done all that it was given.
func (d *Device) wait() error {
	if d.exchange != nil {
		return d.exchange.wait(d.stream, 0)
	}
	return d.driver.SyncStream(d.stream)
}

// Name describes the GPU and the precision.
func (d *Device) Name() string { return fmt.Sprintf("%v, %s", d.info, d.precision) }

// Close frees the GPU and its programs.
func (d *Device) Close() error {
	if d.context == 0 {
		return nil
	}
	defer func() { d.context = 0 }()
	return d.do(func() error {
		// Freeing memory waits for the GPU, which may still be waiting for a worker that is gone.
		if d.exchange != nil && !d.exchange.leave(d.context) {
			return nil
		}
		var first error
		for _, p := range slices.Clone(d.programs) {
			first = cmp.Or(first, p.free())
		}
		for _, cleanup := range slices.Backward(d.cleanups) {
			first = cmp.Or(first, cleanup())
		}
		return first
	})
}
