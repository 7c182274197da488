package trainer

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/syrinx-tts/syrinx/internal/collective"
	"github.com/syrinx-tts/syrinx/internal/launch"
	"github.com/syrinx-tts/syrinx/internal/runlog"
)

// maxSkipped is how many steps in a row may have a gradient that is not finite.
const maxSkipped = 10

// train is the loop: load, step, log, evaluate, save.
func (r *run) train() (err error) {
	if r.finished() {
		r.log.Noticef("Finished at step %d already; give a higher --steps to train further. The model is in %s", r.step, r.log.Dir())
		return nil
	}
	nextBatch, stopLoading := r.prefetch(r.step, r.state.Position)
	defer stopLoading()
	defer func() { err = errors.Join(err, r.writing.wait()) }()
	r.savedAt = time.Now()
	for stop := false; !stop && !r.finished(); {
		launch.At(r.step+1, launch.Loading)
		start := time.Now()
		batch := nextBatch()
		if batch.err != nil {
			return batch.err
		}
		if err := r.takeStep(batch, start, time.Since(start)); err != nil {
			return err
		}
		if err := r.evaluateIfDue(batch.after.Epoch > batch.epoch); err != nil {
			return err
		}
		if stop, err = r.saveIfDue(); err != nil {
			return err
		}
	}
	if err := r.writing.wait(); err != nil {
		return err
	}
	r.logProfile()
	if r.finished() {
		r.log.Noticef("Finished at step %d. The model is in %s", r.step, r.log.Dir())
	} else {
		r.log.Noticef("Stopped at step %d.", r.step)
	}
	return nil
}

func (r *run) finished() bool {
	if r.options.Steps > 0 {
		return r.step >= r.options.Steps
	}
	return r.state.Position.Epoch >= r.config.Epochs
}

func (r *run) takeStep(batch loaded, start time.Time, wait time.Duration) error {
	r.step, r.state.Position = batch.step, batch.after
	launch.At(r.step, launch.Training)
	rates, extras := r.rates(batch.epoch)
	warmed, waited := r.stepper.warmed, collective.Waited(r.worker.Group)
	stopProfile := r.startProfile()
	outcome, err := r.stepper.train(batch.pieces, rates)
	stopProfile()
	if err != nil {
		return fmt.Errorf("step %d: %w", r.step, err)
	}
	launch.At(r.step, launch.Logging)
	extras = append(append(extras, outcome.Norms...), Measure{"epoch", float64(batch.epoch)})
	global := items(batch.pieces)
	r.log.Replan(batch.last)
	if err := r.log.Train(runlog.Step{
		Number: r.step, Items: len(global), WarmUp: r.stepper.warmed > warmed,
		Losses: metrics(outcome.Losses), Extras: metrics(extras),
		Time: time.Since(start), DataWait: wait, PeerWait: collective.Waited(r.worker.Group) - waited,
	}); err != nil {
		return err
	}
	return r.countSkipped(outcome, global)
}

// rates returns each phase's learning rate for this step, and those in use as measures.
func (r *run) rates(epoch int) ([]float32, []Measure) {
	rates := make([]float32, len(r.phases))
	var measures []Measure
	for i, phase := range r.phases {
		if r.step < phase.Start {
			r.state.Began[i] = r.state.Position.Epoch
			continue
		}
		k := r.step - max(phase.Start, 1)
		if r.config.SchedulerAfterEpoch {
			k = epoch - r.state.Began[i]
		}
		rate := phase.Schedule(k)
		rates[i], measures = float32(rate), append(measures, Measure{phase.label("lr"), rate})
	}
	return rates, measures
}

// countSkipped follows up on an update that the optimiser skipped. The norm is
// that of the averaged gradient, so all workers decide alike.
func (r *run) countSkipped(outcome Outcome, items []int) error {
	if !slices.ContainsFunc(outcome.Norms, func(m Measure) bool { return !finite(m.Value) }) {
		r.state.Streak = 0
		return nil
	}
	r.state.Skipped++
	r.state.Streak++
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = r.data.Name(item)
	}
	if r.state.Streak >= maxSkipped {
		return fmt.Errorf("the gradient was not finite for %d steps in a row, last at step %d on %s; "+
			"check those clips, or continue from the last checkpoint with a lower learning rate",
			r.state.Streak, r.step, strings.Join(names, ", "))
	}
	r.log.Noticef("Step %d: the gradient is not finite, so its update is skipped (%d so far). Clips: %s",
		r.step, r.state.Skipped, strings.Join(names, ", "))
	return nil
}

func (r *run) evaluateIfDue(epochEnded bool) error {
	if r.evaluationDue(epochEnded) {
		r.state.Evaluated = r.step
	} else if !r.finished() {
		return nil
	}
	// A hook may pull weights over those that a checkpoint is being written from.
	if err := r.writing.wait(); err != nil {
		return err
	}
	err := r.evaluate()
	// The weights are worth saving whatever went wrong in looking at them, unless
	// a restart is to come, which must not take the evaluation for done.
	if err != nil && r.worker.Rank() == 0 && !collective.IsTransient(err) {
		return errors.Join(err, r.pullAndWrite())
	}
	return err
}

// saveIfDue saves by step, by time, at the end and on a stop request. Workers
// hear the request and see the time at different moments, so they vote.
func (r *run) saveIfDue() (stop bool, err error) {
	if err := r.writing.failure(); err != nil {
		return false, err
	}
	c := r.config
	late := r.worker.Rank() == 0 && c.SaveMinutes > 0 && time.Since(r.savedAt).Minutes() >= c.SaveMinutes
	votes := []float32{vote(r.worker.StopRequested()), vote(late)}
	if err := r.worker.AllSum(votes); err != nil {
		return false, err
	}
	stop, late = votes[0] > 0, votes[1] > 0
	if stop || r.finished() || c.SaveCheckpoints && (late || r.step%c.SaveStep == 0) {
		err = r.save()
	}
	return stop, err
}

func vote(yes bool) float32 {
	if yes {
		return 1
	}
	return 0
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

func metrics(measures []Measure) []runlog.Metric {
	list := make([]runlog.Metric, len(measures))
	for i, m := range measures {
		list[i] = runlog.Metric(m)
	}
	return list
}
