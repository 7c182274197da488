package trainer

import (
	"errors"
	"slices"
	"sync"

	"github.com/syrinx-tts/syrinx/internal/ints"
)

// prefetched is how many batches are loaded ahead of the one in training. They load at
// once, since a GPU can take a step faster than one core reads its batch.
const prefetched = 3

// position is a place in the sequence of batches.
type position struct {
	Epoch      int `json:"epoch"`
	EpochStart int `json:"epoch_start"` // the epoch's first step
	Seen       int `json:"seen"`        // its items so far
}

// checkPosition begins the epoch again if it is no longer cut into the batches
// that the continued run has taken, since its rest could not be told from them.
func (r *run) checkPosition() {
	at := r.state.Position
	epoch, taken := r.data.Epoch(at.Epoch, at.EpochStart), r.step+1-at.EpochStart
	if taken == 0 || taken < len(epoch) && len(slices.Concat(epoch[:taken]...)) == at.Seen {
		return
	}
	r.log.Noticef("The batch size or the data has changed, so the unfinished epoch begins again.")
	r.state.Position = position{Epoch: at.Epoch, EpochStart: r.step + 1}
}

// loaded is a batch that is ready for its step.
type loaded struct {
	pieces []piece
	step   int
	epoch  int
	last   int // the step at which the run now seems to end
	after  position
	err    error
}

// prefetch loads the batches that follow a step and its position, in the
// background, until stop is called.
func (r *run) prefetch(step int, from position) (next func() loaded, stop func()) {
	queue, done := make(chan chan loaded, prefetched), make(chan struct{})
	var loaders sync.WaitGroup
	start := func(load func() loaded) bool {
		result := make(chan loaded, 1)
		select {
		case queue <- result:
			loaders.Go(func() { result <- load() })
			return true
		case <-done:
			return false
		}
	}
	loaders.Go(func() {
		for at := from; ; at = (position{Epoch: at.Epoch + 1, EpochStart: step + 1}) {
			epoch := r.data.Epoch(at.Epoch, at.EpochStart)
			if len(epoch) == 0 {
				start(func() loaded { return loaded{err: errors.New("the model has no data to train on")} })
				return
			}
			size, seen := widest(epoch), 0
			for i, global := range epoch {
				if seen += len(global); seen <= at.Seen {
					continue
				}
				step++
				batch := loaded{step: step, epoch: at.Epoch, last: r.lastStep(at, len(epoch)), after: position{at.Epoch, at.EpochStart, seen}}
				if i == len(epoch)-1 {
					batch.after = position{Epoch: at.Epoch + 1, EpochStart: step + 1}
				}
				if !start(func() loaded {
					batch.pieces, batch.err = r.load(global, size, batch.step, true)
					return batch
				}) {
					return
				}
			}
		}
	})
	return func() loaded { return <-<-queue }, func() {
		close(done)
		loaders.Wait()
	}
}

// A piece is a worker's loaded share of a batch, or of one of its micro-batches.
type piece struct {
	share  Share
	inputs Inputs
}

// load reads this worker's part of a global batch, with room for one of size. A
// batch is cut into equal micro-batches if it has too many rows.
func (r *run) load(global []int, size, step int, training bool) (pieces []piece, err error) {
	most := r.maxEvalRows * r.worker.Size()
	if training {
		most = r.maxRows * r.worker.Size()
	}
	if most > 0 && size > most {
		size = ints.CeilDiv(size, ints.CeilDiv(size, most))
	}
	for part := range slices.Chunk(global, size) {
		share := NewShare(part, size, r.worker.Rank(), r.worker.Size(), r.config.Seed)
		share.Step, share.Training = step, training
		inputs, err := r.data.Load(share)
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, piece{share, inputs})
	}
	return pieces, nil
}

// items returns the global batch that the pieces were cut from.
func items(pieces []piece) (global []int) {
	for _, p := range pieces {
		global = append(global, p.share.Global...)
	}
	return global
}

// widest returns the size of the largest batch. Giving all batches its rows
// saves compiling a graph for a short last one.
func widest(batches [][]int) int {
	return len(slices.MaxFunc(batches, func(a, b []int) int { return len(a) - len(b) }))
}
