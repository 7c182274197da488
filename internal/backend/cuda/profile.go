package cuda

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/syrinx-tts/syrinx/internal/backend/cuda/kernel"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/nv"
	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/profile"
)

// A stopwatch times one step. Its events are captured with the step, because launching a small kernel from the host
// takes longer than running it.
type stopwatch struct {
	profile.Timing
	laps [][2]nv.Event // before and after the step, for each iteration
}

// timed queues a step between its stopwatch's events.
func (p *program) timed(step compile.Step, iteration int, s nv.Stream) error {
	driver, w := p.device.driver, p.stopwatches[step]
	if w == nil {
		w = &stopwatch{Timing: p.describe(step)}
		p.stopwatches[step] = w
	}
	for len(w.laps) <= iteration {
		var lap [2]nv.Event
		if err := cmp.Or(driver.CreateEvent(&lap[0], 0), driver.CreateEvent(&lap[1], 0)); err != nil {
			return err
		}
		w.laps = append(w.laps, lap)
	}
	var flags uint32
	if s != p.device.stream {
		flags = nv.RecordInGraph
	}
	lap := w.laps[iteration]
	return cmp.Or(driver.RecordEventAs(lap[0], s, flags), p.launch(step, iteration, s), driver.RecordEventAs(lap[1], s, flags))
}

// readStopwatches charges each step for the run that has just finished.
func (p *program) readStopwatches() error {
	for _, step := range flatten(p.plan.Steps...) {
		w := p.stopwatches[step]
		for _, lap := range w.laps {
			var milliseconds float32
			if err := p.device.driver.ElapsedTime(&milliseconds, lap[0], lap[1]); err != nil {
				return err
			}
			p.device.Charge(&w.Timing, time.Duration(milliseconds*float32(time.Millisecond)))
		}
	}
	return nil
}

func (p *program) dropStopwatches() (first error) {
	for _, w := range p.stopwatches {
		for _, lap := range w.laps {
			first = cmp.Or(first, p.device.driver.DestroyEvent(lap[0]), p.device.driver.DestroyEvent(lap[1]))
		}
	}
	return first
}

// describe extends profile.Describe to this back end's own steps.
func (p *program) describe(step compile.Step) profile.Timing {
	t, views := profile.Describe(step), compile.Views(step)
	switch s := step.(type) {
	case *call:
		t, views = profile.Describe(s.computes), slices.DeleteFunc(views, func(v *compile.View) bool { return v == &s.workspace })
		t.Kind += " by " + s.library
	case *kernel.Launch:
		t = describeLaunch(s)
	}
	t.Bytes = profile.Bytes(views, p.halves.ElementSize)
	return t
}

func describeLaunch(l *kernel.Launch) profile.Timing {
	t := profile.Describe(l.Computes)
	t.FLOP /= int64(l.Parts)
	if merged, ok := l.Computes.(*kernel.Merged); ok {
		first := profile.Describe(merged.Parts[0].Computes)
		t.Kind, t.Shape = "merged", fmt.Sprintf("%d from %s %s", len(merged.Parts), first.Kind, first.Shape)
		for _, part := range merged.Parts {
			t.FLOP += profile.Describe(part.Computes).FLOP / int64(part.Parts)
		}
	}
	return t
}
