package trainer

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/atomicfile"
	"github.com/syrinx-tts/syrinx/internal/checkpoint"
	"github.com/syrinx-tts/syrinx/internal/launch"
	"github.com/syrinx-tts/syrinx/nn"
)

// state is what a run must remember besides its step, weights and optimisers.
// Random numbers and schedules follow from the step.
type state struct {
	Position  position `json:"position"`
	Began     []int    `json:"began"`     // the epoch in which each phase started
	Evaluated int      `json:"evaluated"` // the step of the last scheduled evaluation
	Target    string   `json:"target"`    // the measure that Best is of
	Best      *float64 `json:"best"`
	Skipped   int      `json:"skipped"` // steps whose gradient was not finite
	Streak    int      `json:"streak"`  // of them, the latest in a row
	Data      summary  `json:"data"`
}

// savedVariables returns the set that a checkpoint holds.
func savedVariables(params []*nn.Param, phases []Phase) map[*graph.Variable]bool {
	variables := nn.Variables(params)
	for _, phase := range phases {
		variables = append(variables, phase.Optimizer.Variables()...)
	}
	set := map[*graph.Variable]bool{}
	for _, v := range variables {
		set[v] = true
	}
	return set
}

// save has the first worker write a checkpoint, once all are known to agree.
func (r *run) save() error {
	launch.At(r.step, launch.Saving)
	if err := r.pullWeights(); err != nil {
		return err
	}
	if err := r.checkReplicas(); err != nil || r.worker.Rank() != 0 {
		return err
	}
	return r.write()
}

// pullWeights first waits for the last file, which is written from the host's
// copies. Files therefore also appear in order.
func (r *run) pullWeights() error {
	if err := r.writing.wait(); err != nil {
		return err
	}
	return r.pull(nn.Variables(r.model.Params()))
}

// A peeker is a device that computes in the host's copies. They show its values only until its next run.
type peeker interface {
	Peek(variables ...*graph.Variable) error
}

func (r *run) pull(variables []*graph.Variable) error {
	if device, ok := r.device.(peeker); ok {
		return device.Peek(variables...)
	}
	return r.device.Pull(variables...)
}

// pullAndWrite is save for a first worker that cannot count on the others.
func (r *run) pullAndWrite() error {
	if err := r.pullWeights(); err != nil {
		return err
	}
	return r.write()
}

// write starts to save everything that it takes to continue, and then to prune
// older checkpoints. The weights must have been pulled.
func (r *run) write() error {
	params := slices.Clone(r.model.Params())
	for _, phase := range r.phases {
		if err := r.pull(phase.Optimizer.Variables()); err != nil {
			return err
		}
		params = append(params, phase.Optimizer.State()...)
	}
	file, err := r.contents(params)
	if err != nil {
		return err
	}
	doubtful := r.state.Streak > 0 // such weights must not push out the last good ones
	_, fleeting := r.device.(peeker)
	finish := r.begin(checkpoint.Name(file.Step), file, fleeting)
	r.writing.start(func() error {
		if err := finish(); err != nil || doubtful {
			return err
		}
		return checkpoint.Prune(r.folder, file.Step, r.config.SaveNCheckpoints)
	})
	r.savedAt = time.Now()
	return nil
}

// saveBest leaves the optimisers out: no run continues from the best model.
func (r *run) saveBest() error {
	if r.worker.Rank() != 0 {
		return nil
	}
	if err := r.pullWeights(); err != nil {
		return err
	}
	file, err := r.contents(r.model.Params())
	if err != nil {
		return err
	}
	const fleeting = true // the hooks run next, and are free to change the host's copies
	numbered := func() error { return nil }
	if r.config.SaveAllBest {
		numbered = r.begin(fmt.Sprint("best_model_", file.Step, checkpoint.Extension), file, fleeting)
	}
	latest := r.begin(checkpoint.BestName, file, fleeting)
	r.writing.start(func() error { return errors.Join(numbered(), latest()) })
	return nil
}

// begin returns the function that completes a file of the run folder. Fleeting tensors are handed
// to the system at once, which takes less memory than a copy of them.
func (r *run) begin(name string, file *Checkpoint, fleeting bool) (finish func() error) {
	stage := sync.OnceValues(func() (*atomicfile.File, error) { return checkpoint.Stage(filepath.Join(r.folder, name), file) })
	if fleeting {
		defer launch.During(launch.Saving)()
		_, _ = stage() // finish reports the error
	}
	return func() error {
		staged, err := stage()
		if err != nil {
			return err
		}
		return staged.Commit()
	}
}

// contents returns a file whose tensors are the parameters' own.
func (r *run) contents(params []*nn.Param) (*Checkpoint, error) {
	counters, err := json.Marshal(r.state)
	if err != nil {
		return nil, err
	}
	card := r.model.Card()
	return &Checkpoint{
		Tensors: nn.Tensors(params), Step: r.step, Config: r.settings, State: counters,
		Symbols: card.Symbols, Speakers: card.Speakers, MelMean: card.Stats.MelMean, MelStd: card.Stats.MelStd,
	}, nil
}

// background runs one task at a time, and gives its error once.
type background struct{ done chan error }

func (b *background) start(task func() error) {
	done := make(chan error, 1)
	b.done = done
	go func() { done <- task() }()
}

func (b *background) wait() error {
	if b.done == nil {
		return nil
	}
	defer launch.During(launch.Saving)()
	err := <-b.done
	b.done = nil
	return err
}

// failure is wait if the task has ended, and otherwise nil.
func (b *background) failure() error {
	if len(b.done) == 0 {
		return nil
	}
	return b.wait()
}

// checkReplicas makes sure that every worker has pulled the same bits.
func (r *run) checkReplicas() error {
	if r.worker.Size() == 1 {
		return nil
	}
	params := r.model.Params()
	all, err := r.worker.AllGather(checksums(params))
	if err != nil {
		return err
	}
	for rank, theirs := range all {
		for i, p := range params {
			if at := i * crc32.Size; !bytes.Equal(theirs[at:at+crc32.Size], all[0][at:at+crc32.Size]) {
				return fmt.Errorf("at step %d, worker %d's %s differs from worker 0's; "+
					"the model sums over the batch without AllSum, or the hardware is faulty", r.step, rank, p.Name)
			}
		}
	}
	return nil
}

// checksums has a CRC for each parameter, which processors compute as fast as they read.
func checksums(params []*nn.Param) (sums []byte) {
	for _, p := range params {
		sums = binary.LittleEndian.AppendUint32(sums, crc32.ChecksumIEEE(nn.Tensor{Data: p.Data}.Bytes()))
	}
	return sums
}
