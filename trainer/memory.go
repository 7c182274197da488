package trainer

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/device"
	"github.com/syrinx-tts/syrinx/internal/ints"
	"github.com/syrinx-tts/syrinx/internal/launch"
)

// planMemory compiles the largest steps with every phase on, and their
// evaluations, so that memory cannot run out later. It halves the rows of
// whichever does not fit, until both do on all workers.
func (r *run) planMemory() error {
	largest := r.data.Largest()
	rows, evalRows := r.rowsOf(slices.Collect(maps.Values(largest))), r.rowsOf(r.heldOut())
	for {
		bytes, err := r.planTraining(largest)
		trains := err == nil
		if trains {
			bytes, err = r.planEvaluation(largest, bytes)
		}
		votes := []float32{0, 0}
		switch full := errors.Is(err, graph.ErrOutOfMemory); {
		case full && trains && evalRows > 1:
			votes[1] = 1
		case full && rows > 1:
			votes[0] = 1
		case err != nil:
			return err
		}
		if err := r.worker.AllSum(votes); err != nil {
			return err
		}
		switch {
		case votes[0] > 0:
			rows = ints.CeilDiv(rows, 2)
			r.maxRows = rows
		case votes[1] > 0:
			evalRows = ints.CeilDiv(evalRows, 2)
			r.maxEvalRows = evalRows
		default:
			r.describeMemory(bytes)
			return nil
		}
		if err := r.stepper.forget(); err != nil {
			return err
		}
	}
}

// rowsOf returns a worker's rows of the widest batch.
func (r *run) rowsOf(batches [][]int) int {
	if len(batches) == 0 {
		return 1
	}
	return ints.CeilDiv(widest(batches), r.worker.Size())
}

// planTraining returns the working memory of the largest step. Stages that are
// over count too, so that a continued run is split as it was before.
func (r *run) planTraining(largest map[int][]int) (bytes int, err error) {
	for _, step := range slices.Sorted(maps.Keys(largest)) {
		if _, bytes, err = r.planBatch(largest[step], len(largest[step]), step, true, bytes); err != nil {
			return 0, fmt.Errorf("planning the largest batch: %w", err)
		}
	}
	return bytes, nil
}

// planEvaluation raises bytes to what an evaluation needs at any stage.
func (r *run) planEvaluation(stages map[int][]int, bytes int) (_ int, err error) {
	batches := r.heldOut()
	if len(batches) == 0 {
		return bytes, nil
	}
	var programs []*program
	for _, step := range append(slices.Sorted(maps.Keys(stages)), 1) {
		if programs, bytes, err = r.planBatch(batches[0], widest(batches), step, false, bytes); err != nil {
			return 0, fmt.Errorf("planning the evaluation: %w", err)
		}
	}
	return bytes, r.chooseTarget(programs[0].names)
}

// planBatch compiles a batch's programs, and raises bytes to their working memory.
func (r *run) planBatch(global []int, size, step int, training bool, bytes int) ([]*program, int, error) {
	pieces, err := r.load(global, size, step, training)
	if err != nil {
		return nil, 0, err
	}
	programs, err := r.stepper.plan(pieces)
	for _, p := range programs {
		bytes = max(bytes, p.Bytes())
	}
	if limit := r.memoryLimit(); err == nil && limit > 0 && bytes > limit {
		remedy := "fewer workers"
		if r.config.MaxMemoryMiB > 0 {
			remedy = "a higher max_memory_mib"
		}
		err = fmt.Errorf("%w: even one row needs %d MiB, but each worker has %d MiB; use shorter clips or segments, or %s",
			graph.ErrOutOfMemory, bytes>>20+1, limit>>20, remedy)
	}
	return programs, bytes, err
}

// memoryLimit is the working memory that a step may take, or 0 where the device
// itself refuses too much, as a GPU does. The host would grant it, and kill the run later.
func (r *run) memoryLimit() int {
	switch {
	case r.config.MaxMemoryMiB > 0:
		return r.config.MaxMemoryMiB << 20
	case r.worker.GPU != launch.NoGPU:
		return 0
	}
	// Weights and two moments, on the device, on the host and on their way into a checkpoint.
	const bytesPerWeight = 4 * 3 * 3
	limit := device.HostMemory() * 3 / 4 / max(r.worker.Local, 1)
	for _, p := range r.model.Params() {
		limit -= bytesPerWeight * len(p.Data)
	}
	return max(limit, 1)
}

func (r *run) describeMemory(bytes int) {
	if r.maxRows > 0 {
		r.log.Noticef("A whole batch does not fit in memory, so it is split into micro-batches of at most %d rows on each worker. "+
			"Batch-wide statistics are taken per micro-batch.", r.maxRows)
	}
	if r.maxEvalRows > 0 {
		r.log.Noticef("To fit in memory, evaluation takes at most %d rows at a time on each worker.", r.maxEvalRows)
	}
	r.log.Noticef("The largest step needs %d MiB of working memory on each worker.", bytes>>20+1)
	switch from := r.config.SaveBestAfter; {
	case len(r.heldOut()) == 0:
		r.log.Noticef("Nothing is held out, so there will be no evaluation and no best model.")
	case from > 0:
		r.log.Noticef("From step %d on, the best model is kept: the one with the lowest held-out %s.", from, r.state.Target)
	default:
		r.log.Noticef("The best model is the one with the lowest held-out %s.", r.state.Target)
	}
}
