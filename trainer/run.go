package trainer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/atomicfile"
	"github.com/syrinx-tts/syrinx/internal/config"
	"github.com/syrinx-tts/syrinx/internal/device"
	"github.com/syrinx-tts/syrinx/internal/launch"
	"github.com/syrinx-tts/syrinx/internal/profile"
	"github.com/syrinx-tts/syrinx/internal/runlog"
)

// Options are a run's command line.
type Options struct {
	ConfigPath   string   // defaults to that of the continued run
	Set          []string // KEY=VALUE
	Out          string   // the run folder; by default a new one under output_path
	Steps        int      // if not 0, the step at which to end, whatever epochs says
	ContinuePath string   // the folder of a run to continue
	RestorePath  string   // a model whose weights start a new run
	Profile      bool     // time each op and layer, and log the result at the end

	brief   brief
	unsaved string // the flags that config.json does not record, as they would be typed again
}

// brief is what a launcher settles for its workers, once for all restarts.
type brief struct {
	Config []byte // the config's text, so that editing the file does not reach a run
	Folder string // the run folder, which the launcher holds; empty but on node 0
}

// Run trains as one of the launcher's workers, or else alone on the CPU. If it
// is asked to stop, it saves a checkpoint and returns nil.
func Run(script Script, options Options) error {
	worker, err := launch.Join()
	if err != nil {
		return err
	}
	if worker.Brief != nil {
		if err := json.Unmarshal(worker.Brief, &options.brief); err != nil {
			return err
		}
	}
	return runAs(worker, script, options, os.Stdout)
}

// run is one worker's training.
type run struct {
	options  Options
	worker   *launch.Worker
	doc      *config.Document
	recipe   Recipe
	config   *Config
	settings json.RawMessage // the recipe with every default filled in
	source   string          // the checkpoint that the run began with
	folder   string
	log      *runlog.Log // nil but on the first worker

	device  graph.Device
	model   Model
	phases  []Phase
	data    Data
	saved   map[*graph.Variable]bool // the parameters and the optimisers' state
	stepper *Stepper
	profile profile.Report

	// The rows of a micro-batch on one worker; 0 if batches are not split.
	maxRows, maxEvalRows int

	step  int // the last one taken
	state state

	writing background
	savedAt time.Time // when the last checkpoint was taken, or training began
}

func runAs(worker *launch.Worker, script Script, options Options, out io.Writer) (err error) {
	r := &run{options: options, worker: worker}
	if err := r.configure(script); err != nil {
		return err
	}
	if err := r.agreeOnSettings(); err != nil {
		return err
	}
	if err := r.openDevice(); err != nil {
		return err
	}
	defer func() {
		// After a failure, a GPU may be stuck in an exchange; exiting frees it.
		if err == nil {
			err = r.device.Close()
		}
	}()
	if err := r.openLog(out); err != nil {
		return err
	}
	defer func() {
		if !launch.IsWorker() { // a launcher records the first cause instead
			r.log.Failed(err)
		}
		err = errors.Join(err, r.log.Close())
	}()
	if err := r.shareFolder(); err != nil {
		return err
	}
	if err := r.build(); err != nil {
		return err
	}
	if err := r.plan(); err != nil {
		return err
	}
	r.tightenCollector()
	return r.train()
}

// configure reads the config into the script's recipe.
func (r *run) configure(script Script) (err error) {
	path := r.options.ConfigPath
	if path == "" {
		if err := runlog.CheckFolder(r.options.ContinuePath); err != nil {
			return err
		}
		path = filepath.Join(r.options.ContinuePath, runlog.ConfigName)
	}
	if r.options.brief.Config == nil {
		if r.options.brief.Config, err = config.Read(path); err != nil {
			return err
		}
	}
	if r.doc, err = config.Parse(path, r.options.brief.Config); err != nil {
		return err
	}
	for _, setting := range r.options.Set {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			return fmt.Errorf("--set %s has no value; write --set KEY=VALUE", setting)
		}
		if err := r.doc.Set(key, value); err != nil {
			return err
		}
	}
	if r.recipe, err = script(r.doc.Model()); err != nil {
		return r.doc.Locate(err)
	}
	if err := r.doc.Decode(r.recipe); err != nil {
		return err
	}
	r.config = r.recipe.Training()
	if err := errors.Join(r.doc.Locate(r.config.check()), r.doc.Locate(r.recipe.Validate())); err != nil {
		return err
	}
	r.settings, err = json.MarshalIndent(r.recipe, "", "  ")
	return err
}

func (r *run) openDevice() (err error) {
	kind := device.CUDA
	if r.worker.GPU == launch.NoGPU {
		kind = device.CPU
	}
	r.device, err = device.Open(device.Options{
		Kind: kind, GPU: r.worker.GPU, Precision: r.config.Precision, Threads: r.worker.Threads, Group: r.worker.Group,
		Borrow: func(v *graph.Variable) bool { return r.saved[v] }, // any other keeps its Data, for a hook to push again
	})
	return err
}

// build makes the model and gives it its weights.
func (r *run) build() error {
	r.log.Noticef("Run folder: %s", r.log.Dir())
	launch.At(0, launch.Preparing)
	setup := &Setup{Workers: r.worker.Size(), clips: facts{}, group: r.worker.Group, doc: r.doc, log: r.log}
	if err := r.openEarlier(setup); err != nil {
		return err
	}
	model, err := r.recipe.Build(r.worker.Context(), setup)
	if err != nil {
		return err
	}
	r.model, r.phases, r.data = DDP{model, r.worker.Size()}, model.Phases(), model.Data()
	if err := r.fill(setup); err != nil {
		return err
	}
	if err := r.agreeOnData(setup.clips); err != nil {
		return err
	}
	if err := r.freeze(); err != nil {
		return err
	}
	r.saved, r.stepper = savedVariables(r.model.Params(), r.phases), NewStepper(r.model, r.device)
	r.stepper.Unreached = func(names []string) {
		r.log.Noticef("No loss reaches these parameters, so they keep their values: %s", strings.Join(names, ", "))
	}
	return nil
}

// plan compiles the largest steps with every phase on, so that what cannot work
// later fails now, and tells the user what is about to happen.
func (r *run) plan() error {
	launch.At(r.step, launch.Compiling)
	r.checkPosition()
	r.describe()
	if err := r.planMemory(); err != nil {
		return err
	}
	if r.worker.Rank() == 0 {
		if err := atomicfile.WriteFile(filepath.Join(r.log.Dir(), runlog.ConfigName), r.settings, []byte("\n")); err != nil {
			return err
		}
	}
	at := r.state.Position
	last := r.lastStep(at, len(r.data.Epoch(at.Epoch, at.EpochStart)))
	return r.log.Begin(runlog.Plan{Resumed: r.step, Last: last, PrintStep: r.config.PrintStep})
}

func (r *run) describe() {
	workers, count := r.worker.Size(), 0
	for _, phase := range r.phases {
		for _, p := range phase.Optimizer.Params {
			count += len(p.Data)
		}
	}
	r.log.Noticef("Training %d parameters. Workers: %d, the first on %s.", count, workers, r.device.Name())
	if r.worker.GPU != launch.NoGPU && r.config.Precision != "fp32" && (r.config.Precision == "fp16" || r.config.MixedPrecision) {
		r.log.Noticef("Coqui's fp16 and mixed_precision select bfloat16 here, which needs no loss scaler.")
	}
	if epoch := r.data.Epoch(r.state.Position.Epoch, r.state.Position.EpochStart); len(epoch) > 0 {
		size := widest(epoch)
		split := make([]string, workers)
		for rank := range split {
			split[rank] = fmt.Sprint(NewShare(make([]int, size), size, rank, workers, 0).own)
		}
		shares := ", split " + strings.Join(split, " + ")
		if workers == 1 {
			shares = ""
		}
		r.log.Noticef("The global batch is %d%s; an epoch has %d steps.", size, shares, len(epoch))
	}
}

// lastStep returns the step at which the run will end if its epochs, from
// this one on, have so many steps; or 0 if that is out of sight.
func (r *run) lastStep(at position, steps int) int {
	if left := r.config.Epochs - at.Epoch; r.options.Steps == 0 && left < math.MaxInt32 {
		return at.EpochStart - 1 + left*steps
	}
	return r.options.Steps
}
