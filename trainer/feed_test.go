package trainer

import (
	"testing"

	"github.com/syrinx-tts/syrinx/internal/collective"
	"github.com/syrinx-tts/syrinx/internal/launch"
)

// lateFirst loads its first batch only once its third is loaded.
type lateFirst struct {
	Data
	third chan struct{}
}

func (lateFirst) Epoch(int, int) [][]int { return [][]int{{0}, {1}} }

func (d lateFirst) Load(s Share) (Inputs, error) {
	switch s.Step {
	case 1:
		<-d.third
	case 3:
		close(d.third)
	}
	return Inputs{Variant: s.Step}, nil
}

func TestBatchesLoadAtOnceAndArriveInOrder(t *testing.T) {
	r := &run{data: lateFirst{third: make(chan struct{})}, config: &Config{}, worker: &launch.Worker{Group: collective.Solo()}}
	next, stop := r.prefetch(0, position{EpochStart: 1})
	defer stop()
	for step := 1; step < 20; step++ {
		if batch := next(); batch.step != step || batch.pieces[0].inputs.Variant != step || batch.epoch != (step-1)/2 {
			t.Fatalf("step %d gets %+v", step, batch)
		}
	}
}
