package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/syrinx-tts/syrinx/internal/backend/cuda/nv"
	"github.com/syrinx-tts/syrinx/internal/collective"
)

var (
	// startLimit bounds each of joining and the first exchange. NCCL takes some seconds on a large machine.
	startLimit = 2 * time.Minute
	// leaveLimit bounds the wait for workers that may never leave, because they are waiting for this one.
	leaveLimit = 5 * time.Second

	errStalled = errors.New("NCCL made no progress; the GPUs may be unable to reach each other directly, " +
		"so try NCCL_P2P_DISABLE=1, and NCCL_DEBUG=INFO for details")
)

// exchange sums over workers with NCCL, on a stream of its own so that computing can go on meanwhile.
type exchange struct {
	*nv.NCCL
	driver  *nv.Driver
	comm    uintptr // 0 while a stalled start may still be using the GPU
	workers int
	stream  nv.Stream
	ready   nv.Event
	failed  bool
}

// connect joins the other workers, and checks that their GPUs can add together.
func (d *Device) connect(group collective.Group) error {
	lib, err := nv.LoadNCCL()
	if err != nil {
		return err
	}
	e := &exchange{NCCL: lib, driver: d.driver, workers: group.Size()}
	// An exchange that queued behind this GPU's kernels would hold up all the others.
	if e.stream, err = d.newStream(urgent); err != nil {
		return err
	}
	if err := d.driver.CreateEvent(&e.ready, nv.EventDisableTiming); err != nil {
		return err
	}
	d.atClose(func() error { return d.driver.DestroyEvent(e.ready) })
	var id nv.NCCLID
	if group.Rank() == 0 {
		if err := lib.UniqueID(&id); err != nil {
			return err
		}
	}
	shared, err := group.Broadcast(id.Bytes[:])
	if err != nil {
		return err
	}
	copy(id.Bytes[:], shared)

	d.exchange = e
	var comm uintptr
	if err := within(startLimit, d.driver, d.context, func() error {
		return lib.InitRank(&comm, int32(group.Size()), id, int32(group.Rank()))
	}); err != nil {
		return collective.Transient(fmt.Errorf("joining the other workers: %w", err))
	}
	e.comm = comm
	if err := d.checkExchange(); err != nil {
		e.failed = true
		return collective.Transient(fmt.Errorf("checking the link to the other workers: %w", err))
	}
	return nil
}

// within calls f, which may block for ever, on another thread, and gives up on it after the limit.
func within(limit time.Duration, driver *nv.Driver, context nv.Context, f func() error) error {
	done := make(chan error, 1)
	go func() { done <- inContext(driver, context, f) }()
	select {
	case err := <-done:
		return err
	case <-time.After(limit):
		return errStalled
	}
}

// checkExchange sums ones, enough of them that NCCL uses the paths that gradients will take.
func (d *Device) checkExchange() error {
	e, values := d.exchange, slices.Repeat([]float32{1}, 1<<18)
	at, err := d.alloc(4 * len(values))
	if err != nil {
		return err
	}
	d.atClose(func() error { return d.driver.Free(at) })
	if err := d.upload(transfer{at, values}); err != nil {
		return err
	}
	// The first exchange also connects, which blocks.
	if err := within(startLimit, d.driver, d.context, func() error { return e.sumNow(at, at, len(values), d.stream) }); err != nil {
		return err
	}
	if err := e.wait(d.stream, startLimit); err != nil {
		return err
	}
	if err := d.download(transfer{at, values}); err != nil {
		return err
	}
	if i := slices.IndexFunc(values, func(v float32) bool { return v != float32(e.workers) }); i >= 0 {
		return fmt.Errorf("%d ones summed to %g; try NCCL_P2P_DISABLE=1", e.workers, values[i])
	}
	return nil
}

// sum starts an exchange after the work now in s, and records its end in done.
func (e *exchange) sum(in, out nv.Ptr, count int, s nv.Stream, done nv.Event) error {
	if err := cmp.Or(e.driver.RecordEvent(e.ready, s), e.driver.WaitEvent(e.stream, e.ready, 0)); err != nil {
		return err
	}
	if err := e.AllReduce(in, out, uint64(count), nv.NCCLFloat32, nv.NCCLSum, e.comm, e.stream); err != nil {
		e.failed = true
		return collective.Transient(err)
	}
	return e.driver.RecordEvent(done, e.stream)
}

// sumNow makes later work in s wait for the exchange.
func (e *exchange) sumNow(in, out nv.Ptr, count int, s nv.Stream) error {
	if err := e.sum(in, out, count, s, e.ready); err != nil {
		return err
	}
	return e.driver.WaitEvent(s, e.ready, 0)
}

// wait polls, because a stream whose exchange has failed never finishes. A limit of 0 means none.
func (e *exchange) wait(s nv.Stream, limit time.Duration) error {
	const spin = 100 * time.Millisecond // longer than a step, to which a sleep would add
	for start := time.Now(); ; {
		progress := e.driver.QueryStream(s)
		var status int32
		err := e.AsyncError(e.comm, &status)
		switch waited := time.Since(start); {
		case err != nil:
		case status != 0:
			err = fmt.Errorf("the exchange with the other workers failed: %s", e.Describe(status))
		case progress == nil:
			return nil
		case !nv.Is(progress, nv.ErrNotReady):
			err = progress
		case limit > 0 && waited > limit:
			err = errStalled
		case waited > spin:
			time.Sleep(time.Millisecond)
		}
		if err != nil {
			e.failed = true
			return collective.Transient(err)
		}
	}
}

// leave ends the communicator, and reports whether the GPU is now free of it.
func (e *exchange) leave(context nv.Context) bool {
	end := e.Destroy // first delivers what the others still wait for
	if e.failed {
		end = e.Abort
	}
	return e.comm != 0 && within(leaveLimit, e.driver, context, func() error { return end(e.comm) }) == nil
}
