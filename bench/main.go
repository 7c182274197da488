// Bench times Syrinx's commands beside torch_baseline.py, on a GPU if there is
// one and otherwise on the CPU, and prints a table. Run it with `make bench`.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/syrinx-tts/syrinx/internal/backend/cuda"
)

// A workload is a recipe at the shapes of the baseline's model of that name.
type workload struct {
	name, model, recipe string
	cpuBatch, gpuBatch  int // 0 leaves it out
	samples             int // in a vocoder's segment
	r                   int // Tacotron2's frames per decoder step
}

var workloads = []workload{
	{"pwgan", "pwgan", "pwgan.json", 2, 6, 25600, 0},
	{"mb-melgan", "mb-melgan", "multiband_melgan.json", 8, 64, 16384, 0},
	{"hifigan", "hifigan", "hifigan.json", 2, 16, 8192, 0},
	{"tacotron2", "tacotron2", "tacotron2.json", 8, 64, 0, 2},
	{"tacotron2-r1", "tacotron2", "tacotron2.json", 0, 64, 0, 1},
}

// A result is the median time of a job, and its peak memory: resident on a CPU, the device's on a GPU.
type result struct {
	Milliseconds float64 `json:"ms"`
	PeakMiB      int64   `json:"peak_mib"`

	metrics map[string]any // of the first timed step
}

type bench struct {
	python, dir   string
	gpu           bool
	runs, workers int
	environment   []string // added to that of the commands
	words         string   // for the job "switches"
	link          link
}

func main() {
	log.SetFlags(0)
	var b bench
	flag.StringVar(&b.python, "python", "python3", "a Python that has PyTorch")
	flag.IntVar(&b.runs, "runs", 5, "timed runs of each job, after one to warm up")
	flag.IntVar(&b.workers, "workers", 1, "workers in a plan, each with the whole batch")
	job := flag.String("job", "compare", `what to do with each model:
compare  time it beside PyTorch
time     print the times of its training step and of synthesis, without PyTorch
profile  print its training step's time and profile
switches print its training step's time under each of -words
project  project its step's time on 4 and 8 GPUs, from that on one
plan     list what a GPU would launch to train and synthesise; needs g++, but no GPU`)
	flag.StringVar(&b.words, "words", strings.Join(debugWords, " "), "values of "+debugVariable+", separated by spaces")
	flag.Float64Var(&b.link.gigabytes, "bandwidth", 300, "for a projection: GB/s that each GPU can send")
	flag.DurationVar(&b.link.latency, "latency", 30*time.Microsecond, "for a projection: the time of an empty exchange")
	folder := flag.String("speak", "", "for bench's own use: time synthesis with the model in this folder")
	flag.Parse()
	var err error
	if *folder != "" {
		err = b.speak(*folder, flag.Arg(0))
	} else {
		err = b.run(*job, flag.Args())
	}
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func (b *bench) run(jobName string, names []string) (err error) {
	for _, name := range names {
		if !slices.ContainsFunc(workloads, func(w workload) bool { return w.name == name }) {
			return fmt.Errorf("there is no model %q; use pwgan, mb-melgan, hifigan, tacotron2 or tacotron2-r1", name)
		}
	}
	if b.dir, err = os.MkdirTemp("", "syrinx-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	job, err := b.start(jobName)
	if err != nil {
		return err
	}
	var failed []string
	for _, w := range workloads {
		if slices.Contains(names, w.name) || len(names) == 0 && b.batch(w) > 0 {
			if err := job(w); err != nil { // which must not cost the other models their turn
				log.Printf("bench: %s: %v", w.name, err)
				failed = append(failed, w.name)
			}
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("failed on %s", strings.Join(failed, ", "))
	}
	return nil
}

// start prepares a job, and returns its part for one model.
func (b *bench) start(job string) (func(workload) error, error) {
	gpus, err := cuda.Devices()
	if err != nil {
		return nil, err
	}
	if b.gpu = len(gpus) > 0; !b.gpu && (job == "time" || job == "switches" || job == "project") {
		return nil, fmt.Errorf("the job %s needs a GPU", job)
	}
	if b.workers != 1 && job != "plan" {
		return nil, errors.New("-workers is for the job plan")
	}
	switch job {
	case "compare":
		fmt.Println("| Model | Job | Baseline | PyTorch ms | Syrinx ms | Speed-up | PyTorch MiB | Syrinx MiB |\n|---|---|---|---|---|---|---|---|")
		return b.compare, nil
	case "time":
		fmt.Println(stepHeading)
		return b.timeAlone, nil
	case "switches":
		fmt.Println(stepHeading)
		return b.trySwitches, nil
	case "project":
		fmt.Println(b.link.heading())
		return b.project, nil
	case "profile":
		return b.explain, nil
	case "plan":
		return b.plan, b.emulate()
	}
	return nil, fmt.Errorf("there is no job %q; see -help", job)
}

func (b *bench) batch(w workload) int {
	if b.gpu {
		return w.gpuBatch
	}
	return w.cpuBatch
}

// explain trains twice, because profiling slows a step.
func (b *bench) explain(w workload) error {
	ours, err := b.train(w)
	if err != nil {
		return err
	}
	if _, err := b.train(w, "--profile"); err != nil {
		return err
	}
	text, err := os.ReadFile(filepath.Join(b.folder(w), "train.log"))
	fmt.Printf("%s: %.1f ms a step and %d MiB without profiling\n%s\n", w.name, ours.Milliseconds, ours.PeakMiB, text)
	return err
}

func (b *bench) compare(w workload) error {
	ours, err := b.train(w)
	if err != nil {
		return err
	}
	modes := []string{"eager"}
	if b.gpu {
		modes = append(modes, "tuned")
	}
	for _, mode := range modes {
		theirs, failure := b.baseline(w, "train", mode)
		report(w, "train", mode, theirs, ours)
		err = errors.Join(err, failure)
	}
	if w.r > 1 {
		return err
	}
	return errors.Join(err, b.compareSynthesis(w))
}

// compareSynthesis on a CPU also times the whole command. On a GPU that takes far longer to start than to speak.
func (b *bench) compareSynthesis(w workload) error {
	warm, err := b.synthesise(w)
	if err != nil {
		return err
	}
	theirs, err := b.baseline(w, "infer", "eager")
	if report(w, "infer", "eager", theirs, warm); b.gpu {
		return err
	}
	whole, failure := b.vocode(w)
	if failure == nil {
		report(w, "all of tts vocode", "eager", theirs, whole)
	}
	return errors.Join(err, failure)
}

func report(w workload, job, mode string, theirs, ours result) {
	if theirs.Milliseconds == 0 {
		fmt.Printf("| %s | %s | %s | failed | %.1f | | | %d |\n", w.name, job, mode, ours.Milliseconds, ours.PeakMiB)
		return
	}
	fmt.Printf("| %s | %s | %s | %.1f | %.1f | %.2fx | %d | %d |\n", w.name, job, mode,
		theirs.Milliseconds, ours.Milliseconds, theirs.Milliseconds/ours.Milliseconds, theirs.PeakMiB, ours.PeakMiB)
}
