package cuda

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/syrinx-tts/syrinx/internal/backend/cuda/nv"
)

// replay is a run as CUDA graphs, with the exchanges between them.
type replay struct {
	arena  nv.Ptr // the graphs hold addresses in it
	timed  bool   // one step at a time, between its stopwatch's events
	stages []*stage
	graphs map[*stage]nv.GraphExec
	done   map[*stage]nv.Event // recorded after each exchange that overlaps with later stages
}

// capture makes the replay. It has no stages if even its own graphs do not fit; the steps are then launched one by one.
func (p *program) capture() error {
	err := p.device.withRoom(p.captureStages)
	if err == nil {
		return nil
	}
	_ = p.dropReplay() // the first error is the cause
	if nv.Is(err, nv.ErrOutOfMemory) {
		p.replay = &replay{arena: p.device.arena.base, timed: p.device.Profiling()}
		return nil
	}
	return fmt.Errorf("capturing a CUDA graph: %w; %s=serial runs without one", err, debugVariable)
}

func (p *program) captureStages() (err error) {
	d, lanes := p.device, laneCount
	if d.Profiling() {
		lanes = 1
	}
	r := &replay{d.arena.base, d.Profiling(), p.schedule(lanes), map[*stage]nv.GraphExec{}, map[*stage]nv.Event{}}
	p.replay = r
	for _, s := range r.stages {
		if step := p.plan.Steps[s.first]; isExchange(step) && !r.timed {
			r.done[s], err = d.newEvent()
		} else if !uncaptured(step) {
			r.graphs[s], err = p.captureStage(s)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Device) newEvent() (event nv.Event, err error) {
	err = d.driver.CreateEvent(&event, nv.EventDisableTiming)
	return event, err
}

func (p *program) captureStage(s *stage) (exec nv.GraphExec, err error) {
	driver, origin := p.device.driver, p.device.lanes[0]
	r := &recorder{Device: p.device, marks: map[int]nv.Event{}}
	defer r.destroyEvents()
	if err := driver.BeginCapture(origin, nv.CaptureRelaxed); err != nil {
		return 0, err
	}
	var g nv.Graph
	err = cmp.Or(r.record(p, s), driver.EndCapture(origin, &g))
	if g != 0 {
		defer driver.DestroyGraph(g)
	}
	if err != nil {
		return 0, err
	}
	if err := driver.Instantiate(&exec, g, 0); err != nil {
		return 0, err
	}
	// A graph takes its memory on the GPU here, or else at its first launch, where a failure would be in mid-step.
	if err := driver.UploadGraph(exec, p.device.stream); err != nil {
		return 0, cmp.Or(err, driver.DestroyExec(exec))
	}
	return exec, nil
}

// recorder issues a stage's slots to the device's lanes, of which the first is being captured.
type recorder struct {
	*Device
	marks map[int]nv.Event // after each step, and at graphStart
}

const graphStart = -1

func (r *recorder) record(p *program, s *stage) error {
	if err := r.mark(graphStart, r.lanes[0]); err != nil {
		return err
	}
	tails := map[int]int{0: graphStart}
	for _, slot := range s.slots {
		stream, waits := r.lanes[slot.lane], slot.waits
		if _, begun := tails[slot.lane]; !begun && waits == nil {
			waits = []int{graphStart} // waiting for a mark is what draws a stream into the capture
		}
		if err := r.await(stream, waits...); err != nil {
			return err
		}
		if err := cmp.Or(p.issue(p.plan.Steps[slot.step:slot.step+1], stream), r.mark(slot.step, stream)); err != nil {
			return err
		}
		tails[slot.lane] = slot.step
	}
	delete(tails, 0)
	return r.await(r.lanes[0], slices.Sorted(maps.Values(tails))...)
}

func (r *recorder) await(stream nv.Stream, marks ...int) (err error) {
	for _, m := range marks {
		err = cmp.Or(err, r.driver.WaitEvent(stream, r.marks[m], 0))
	}
	return err
}

func (r *recorder) mark(step int, stream nv.Stream) error {
	event, err := r.newEvent()
	if err != nil {
		return err
	}
	r.marks[step] = event
	return r.driver.RecordEvent(event, stream)
}

func (r *recorder) destroyEvents() {
	for _, event := range r.marks {
		_ = r.driver.DestroyEvent(event) // fails only if the context is lost, which the next call reports
	}
}

func (p *program) launchReplay() error {
	d, r := p.device, p.replay
	if r.stages == nil {
		return p.issue(p.plan.Steps, d.stream)
	}
	var lastExchange *stage
	for _, s := range r.stages {
		err := p.waitForStage(s.waitFor)
		switch steps := p.plan.Steps[s.first:s.end]; {
		case err != nil:
		case r.graphs[s] != 0:
			err = d.driver.LaunchGraph(r.graphs[s], d.stream)
		case r.done[s] != 0:
			at, count := p.addresses(steps[0], 0), steps[0].Reads()[0].Shape.Size()
			lastExchange, err = s, d.exchange.sum(at[0], at[1], count, d.stream, r.done[s])
		default:
			err = p.issue(steps, d.stream)
		}
		if err != nil {
			return err
		}
	}
	return p.waitForStage(lastExchange)
}

// waitForStage makes later work wait for an exchange, if there is one that overlaps with it.
func (p *program) waitForStage(s *stage) error {
	if done := p.replay.done[s]; done != 0 {
		return p.device.driver.WaitEvent(p.device.stream, done, 0)
	}
	return nil
}

func (p *program) dropReplay() (first error) {
	if p.replay == nil {
		return nil
	}
	for _, s := range p.replay.stages {
		if graph := p.replay.graphs[s]; graph != 0 {
			first = cmp.Or(first, p.device.driver.DestroyExec(graph))
		}
		if done := p.replay.done[s]; done != 0 {
			first = cmp.Or(first, p.device.driver.DestroyEvent(done))
		}
	}
	p.replay = nil
	return first
}
