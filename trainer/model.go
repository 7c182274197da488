// Package trainer trains any Model on one worker or many, with the same result.
// It knows no particular model.
package trainer

import (
	"context"

	"github.com/syrinx-tts/syrinx/audio"
	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/nn"
)

// Model is a network with its losses and its data. It only builds graphs: the
// trainer compiles one for each shape of batch, and replays it.
type Model interface {
	// Params are all that a checkpoint holds, buffers included.
	Params() []*nn.Param
	// Phases are the updates of one step, in order. A GAN has two.
	Phases() []Phase
	Data() Data
	// Gradients adds one phase's losses and their gradients to g. Parameters
	// read here already have the updates of earlier phases. What two phases
	// compute alike, such as a GAN's generated audio, is computed once.
	Gradients(g *graph.Graph, phase int, b Batch) Result
	// Evaluate adds the measures of a held-out batch to g. The first one picks
	// the best model; lower is better.
	Evaluate(g *graph.Graph, b Batch) []Term
	// Card is what a checkpoint must carry besides weights and config.
	Card() Card
	Hooks() Hooks
}

// Phase is one optimiser's part of a step.
type Phase struct {
	Name      string // in the log and in metrics, as in lr_gen; empty for a model's only phase
	Optimizer *nn.Optimizer
	// Schedule counts from the phase's start: epochs with scheduler_after_epoch, else updates.
	Schedule nn.Schedule
	Start    int // the first step that runs it, steps being counted from 1
}

// Term is a named scalar, already summed over workers.
type Term struct {
	Name  string
	Value graph.Value
}

// Result is a phase's part of the graph.
type Result struct {
	Losses []Term        // the total first
	Grads  []graph.Value // of the total, for each of the optimiser's Params; nil if unreached
	// Used is for parameters that only some batches use. It may have, for each
	// of Params, a scalar that is above 0 if one of this worker's items did; nil
	// means always. The optimiser leaves alone what no worker used.
	Used []graph.Value
}

// Card makes a checkpoint usable by itself.
type Card struct {
	Symbols, Speakers []string
	Stats             audio.Stats
}

// Hooks are a model's optional extras. They travel as one value, so that no
// wrapper can lose one. The trainer skips the nil ones.
type Hooks struct {
	// Restore may rework the tensors of --restore_path before they are loaded.
	// The parameters already hold their initial values.
	Restore func(from *Checkpoint) error

	// The others run on the first worker only, after each evaluation. Pull a
	// parameter before reading or changing its Data: a CPU trains in it until then.

	// Evaluated may comment on the measures.
	Evaluated func(log Logger, step int, measures map[string]float64)
	// TestRun makes samples. The graphs that it runs must have no AllSum.
	TestRun func(ctx context.Context, device graph.Device, step int) (Samples, error)
	// TestLog records what TestRun made.
	TestLog func(log Logger, step int, s Samples) error
}

// Samples are what a model makes for people to hear and see.
type Samples struct {
	Rate     int                  // of the audio, in Hz
	Audio    map[string][]float32 // by a name that suits a file
	Pictures map[string]nn.Tensor // [time, channels]: spectrograms and alignments
	// Captions say what is spoken. The report shows samples together, under
	// their caption, if their names agree up to the last hyphen.
	Captions map[string]string
}

// Logger is a model's way into the run folder.
type Logger interface {
	Noticef(format string, args ...any)
	// Save writes samples to samples/<step>/, as WAV, PNG and TXT files, for the report and TensorBoard.
	Save(step int, s Samples) error
}
