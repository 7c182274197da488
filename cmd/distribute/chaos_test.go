package main

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/syrinx-tts/syrinx/internal/checkpoint"
	"github.com/syrinx-tts/syrinx/internal/command/commandtest"
)

var (
	chaosRuns = flag.Int("chaos.runs", 8, "how many runs TestChaos harms")
	chaosSeed = flag.Uint64("chaos.seed", 1, "the seed of TestChaos")
)

const chaosSteps = 10

// A fault harms a run at a random moment. It returns the run that goes on, or nil if it came too late.
type fault struct {
	name   string
	flags  []string
	strike func(r *running, random *rand.Rand) *running
}

var faults = []fault{
	{"kill", nil, signalWorker(syscall.SIGKILL)},
	{"freeze", []string{"--stall_timeout", "4s"}, signalWorker(syscall.SIGSTOP)},
	{"interrupted-save", []string{"--set", "save_step=1", "--set", "save_n_checkpoints=1"}, interruptSave},
	{"launcher-kill", nil, killLauncher},
}

// signalWorker strikes at any time from the worker's start to the last steps.
func signalWorker(signal syscall.Signal) func(*running, *rand.Rand) *running {
	return func(r *running, random *rand.Rand) *running {
		var workers []int
		if !r.until(func() bool { workers = r.workers(); return len(workers) >= 2 }) {
			return nil
		}
		if step := random.IntN(chaosSteps); step > 0 {
			r.until(r.hasTaken(step))
			workers = r.workers()
		} else if signal == syscall.SIGSTOP { // a child frozen before its exec would freeze the launcher too
			r.until(func() bool { return strings.Contains(r.output(), "Run folder") })
		}
		time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond)
		if len(workers) == 0 || syscall.Kill(workers[random.IntN(len(workers))], signal) != nil || !r.restarts() {
			return nil
		}
		return r
	}
}

func (r *running) restarts() bool {
	restarted := func() bool { return strings.Contains(r.output(), "Restarting the workers") }
	// A run that failed instead is no miss.
	return r.until(restarted) || restarted() || !r.cmd.ProcessState.Success()
}

// interruptSave kills the writer while a model file is known to be unfinished.
func interruptSave(r *running, random *rand.Rand) *running {
	r.until(r.hasTaken(1 + random.IntN(chaosSteps/2)))
	for workers := r.workers(); len(workers) > 0 && r.until(r.saving); syscall.Kill(workers[0], syscall.SIGCONT) {
		syscall.Kill(workers[0], syscall.SIGSTOP)
		if time.Sleep(20 * time.Millisecond); r.saving() && syscall.Kill(workers[0], syscall.SIGKILL) == nil && r.restarts() {
			return r
		}
	}
	return nil
}

// saving reports whether the folder has a temporary file that begins like safetensors.
func (r *running) saving() bool {
	names, _ := filepath.Glob(filepath.Join(r.Dir, ".syrinx-*"))
	return slices.ContainsFunc(names, func(name string) bool {
		file, err := os.Open(name)
		if err != nil {
			return false
		}
		defer file.Close()
		var head [9]byte
		_, err = io.ReadFull(file, head[:])
		return err == nil && string(head[7:]) == "\x00{"
	})
}

// killLauncher stands for a power cut, after which the user continues the run.
func killLauncher(r *running, random *rand.Rand) *running {
	r.until(func() bool { saved, _ := checkpoint.List(r.Dir); return len(saved) > 0 })
	r.until(r.hasTaken(1 + random.IntN(chaosSteps-1)))
	r.cmd.Process.Kill()
	if status, left := r.wait(); status == 0 {
		return nil
	} else if status > 0 || len(left) > 0 {
		return r
	}
	return start(r.T.(*testing.T), r.Dir, append(slices.Clone(r.cmd.Args[1:]), "--continue_path", r.Dir)...)
}

// TestChaos harms runs in every way in turn, and compares each with an unbroken one.
func TestChaos(t *testing.T) {
	corpus := commandtest.Corpus(t)
	type variant struct {
		model   string
		workers int
	}
	variants := []variant{{"pwgan", 2}, {"tacotron2", 2}, {"hifigan", 3}, {"tacotron2", 3}}
	variants = variants[:min(len(variants), (*chaosRuns+len(faults)-1)/len(faults))]
	var unbroken []commandtest.Folder
	for _, v := range variants {
		unbroken = append(unbroken, commandtest.Train(t, flagsFor(v.model, corpus), v.workers, chaosSteps))
	}
	var tally struct {
		sync.Mutex
		finished, equal, left int
	}
	t.Cleanup(func() {
		fmt.Printf("chaos: %d runs harmed, %d finished, %d with equal weights and metrics, %d processes left behind\n",
			*chaosRuns, tally.finished, tally.equal, tally.left)
	})
	for i := range *chaosRuns {
		f, which := faults[i%len(faults)], i/len(faults)%len(variants)
		v := variants[which]
		t.Run(fmt.Sprint(i, "-", f.name, "-", v.model), func(t *testing.T) {
			t.Parallel()
			flags := flagsFor(v.model, corpus, "--workers", fmt.Sprint(v.workers), "--steps", fmt.Sprint(chaosSteps), "--set", "save_step=3")
			r := harm(t, f, flags, rand.New(rand.NewPCG(*chaosSeed, uint64(i))))
			status, left := r.wait()
			same := status == 0 && equal(r.Folder, commandtest.Folder{T: t, Dir: unbroken[which].Dir}, chaosSteps)
			if !same || len(left) > 0 || r.saving() {
				t.Errorf("status %d, equal %v, processes left %v, unfinished file %v:\n%s", status, same, left, r.saving(), r.output())
			}
			tally.Lock()
			defer tally.Unlock()
			tally.finished, tally.equal, tally.left = tally.finished+count(status == 0), tally.equal+count(same), tally.left+len(left)
		})
	}
}

// harm starts runs until the fault has hit one.
func harm(t *testing.T, f fault, flags []string, random *rand.Rand) *running {
	for range 50 {
		r := start(t, t.TempDir(), slices.Concat(flags, f.flags)...)
		if harmed := f.strike(r, random); harmed != nil {
			return harmed
		}
		r.endsWith(0)
	}
	t.Fatal("the fault never came in time")
	return nil
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
