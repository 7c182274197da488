package trainer

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/syrinx-tts/syrinx/internal/checkpoint"
	"github.com/syrinx-tts/syrinx/internal/collective"
	"github.com/syrinx-tts/syrinx/internal/golden"
	"github.com/syrinx-tts/syrinx/internal/launch"
)

// try runs the toy on workers in this process, and returns the first one's error.
func try(t *testing.T, workers int, options Options) error {
	t.Helper()
	if options.ContinuePath == "" {
		options.ConfigPath = filepath.Join(t.TempDir(), "toy.json")
		check(t, os.WriteFile(options.ConfigPath, []byte(`{"global_batch_size": 4}`), 0o666))
	}
	groups, err := collective.InProcess(workers)
	check(t, err)
	errs := make([]error, workers)
	var running sync.WaitGroup
	for rank, group := range groups {
		running.Go(func() {
			defer group.Close()
			errs[rank] = runAs(&launch.Worker{Group: group, Threads: 1, GPU: launch.NoGPU}, toyScript, options, io.Discard)
		})
	}
	running.Wait()
	return errs[0]
}

func trained(t *testing.T, workers, steps int, set ...string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	check(t, try(t, workers, Options{Out: dir, Steps: steps, Set: set}))
	return dir
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func text(t *testing.T, dir, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, name))
	check(t, err)
	return string(content)
}

// column returns a metric from the lines of a split that have it.
func column(t *testing.T, dir, split, name string) (values []float32) {
	t.Helper()
	for line := range strings.Lines(text(t, dir, "metrics.jsonl")) {
		var row map[string]any
		check(t, json.Unmarshal([]byte(line), &row))
		if value, ok := row[name].(float64); ok && row["split"] == split {
			values = append(values, float32(value))
		}
	}
	return values
}

func saved(t *testing.T, dir string, step int) *Checkpoint {
	t.Helper()
	file, err := checkpoint.Read(filepath.Join(dir, checkpoint.Name(step)), nil)
	check(t, err)
	return file
}

func TestWorkersAgreeAndCountEachItemOnce(t *testing.T) {
	for _, items := range []int{10, 2} {
		set := fmt.Sprint("items=", items)
		one := trained(t, 1, 9, set)
		for _, workers := range []int{2, 3, 5} {
			many := trained(t, workers, 9, set)
			for name, want := range saved(t, one, 9).Tensors {
				golden.Compare(t, fmt.Sprint(workers, " workers' ", name), saved(t, many, 9).Tensors[name].Data, want.Data, 1e-5)
			}
			golden.Compare(t, "held-out error", column(t, many, "eval", "error"), column(t, one, "eval", "error"), 1e-5)
			// Each item is a bit of this sum.
			bits, steps := column(t, many, "train", "items_0"), (items+3)/4
			for epoch := range slices.Chunk(bits, steps) {
				var sum float32
				for _, value := range epoch {
					sum += value
				}
				if sum != float32(int(1)<<items-1) {
					t.Errorf("%d workers saw the items %b in an epoch of %d", workers, int(sum), items)
				}
			}
			if items > 4 && slices.Equal(bits[:steps], bits[steps:2*steps]) {
				t.Error("two epochs had the same order")
			}
		}
	}
}

func TestResumeIsExactAtEveryStep(t *testing.T) {
	for _, set := range []string{"scheduler_after_epoch=false", "scheduler_after_epoch=true"} {
		whole := trained(t, 2, 10, set)
		for stop := 1; stop < 10; stop++ {
			dir := trained(t, 2, stop, set)
			check(t, try(t, 2, Options{ContinuePath: dir, Steps: 10}))
			if !reflect.DeepEqual(saved(t, dir, 10).Tensors, saved(t, whole, 10).Tensors) {
				t.Errorf("%s: stopping at step %d changes the result", set, stop)
			}
			for _, name := range []string{"step", "loss_0", "loss_1", "lr_first", "lr_second"} {
				golden.Compare(t, name, column(t, dir, "train", name), column(t, whole, "train", name), 0)
			}
		}
	}
}

func TestSchedulesCountFromTheirPhase(t *testing.T) {
	byStep, byEpoch := trained(t, 1, 7), trained(t, 1, 7, "scheduler_after_epoch=true")
	golden.Compare(t, "by update", column(t, byStep, "train", "lr_second"), []float32{0.1, 0.05, 0.1 / 3, 0.025}, 0)
	golden.Compare(t, "by epoch", column(t, byEpoch, "train", "lr_first"), []float32{0.1, 0.1, 0.1, 0.05, 0.05, 0.05, 0.1 / 3}, 0)
	golden.Compare(t, "late, by epoch", column(t, byEpoch, "train", "lr_second"), []float32{0.1, 0.1, 0.1, 0.05}, 0)
}

func TestHooksAndIdleParametersSurviveTheWrapper(t *testing.T) {
	dir := trained(t, 3, 13, "save_step=1", "save_n_checkpoints=11")
	text(t, dir, "samples/13/tone.wav")
	text(t, dir, "samples/13/tone.png")
	text(t, dir, checkpoint.BestName)
	if log := text(t, dir, "train.log"); strings.Count(log, "idle.weight, idle.bias") != 1 || !strings.Contains(log, "split 1 + 1 + 2") {
		t.Errorf("the log should name the idle layer once, and the split:\n%s", log)
	}
	golden.Compare(t, "evaluated steps", column(t, dir, "eval", "step"), []float32{3, 6, 12, 13}, 0)
	early, late := saved(t, dir, 3).Tensors, saved(t, dir, 13).Tensors
	if !reflect.DeepEqual(early["idle.weight"], late["idle.weight"]) || reflect.DeepEqual(early["second.weight"], late["second.weight"]) {
		t.Error("only the idle layer should stand still")
	}
	if early["optimizer.step.second.weight"].Data[0] != 0 || late["optimizer.step.second.weight"].Data[0] != 10 {
		t.Error("the second phase should run from step 4 on")
	}
	if kept, _ := checkpoint.List(dir); len(kept) != 11 {
		t.Errorf("%d checkpoints are left, want 11", len(kept))
	}
}

func TestEpochsEndTheRun(t *testing.T) {
	saved(t, trained(t, 2, 0, "epochs=2"), 6)
}

func TestNonFiniteGradientIsSkippedByAll(t *testing.T) {
	dir := trained(t, 3, 6, "poisoned=[5]", "save_step=1")
	if !reflect.DeepEqual(saved(t, dir, 4).Tensors, saved(t, dir, 5).Tensors) {
		t.Error("the skipped step changed a tensor")
	}
	if losses := column(t, dir, "train", "loss_0"); len(losses) != 5 || math.IsNaN(float64(losses[4])) {
		t.Errorf("the run did not recover: %v", losses)
	}
	dir = t.TempDir()
	err := try(t, 2, Options{Out: dir, Steps: 20, Set: []string{"poisoned=[2,3,4,5,6,7,8,9,10,11]"}})
	expectError(t, err, "10 steps in a row", "step 11", "clip")
	if !strings.Contains(text(t, dir, "train.log"), "10 steps in a row") {
		t.Error("the cause is not in train.log")
	}
}

func TestAFailingHookLosesNoWork(t *testing.T) {
	dir := t.TempDir()
	expectError(t, try(t, 2, Options{Out: dir, Steps: 9, Set: []string{"fail_test=true"}}), "the sample failed")
	saved(t, dir, 3)
}

func TestContinuingPassesOverDamageAndRefusesOtherSettings(t *testing.T) {
	dir := trained(t, 1, 6, "save_step=2")
	want := saved(t, dir, 6).Tensors
	expectError(t, try(t, 1, Options{ContinuePath: dir, Steps: 8, Set: []string{"width=5"}}), "width was 4 and is now 5")
	expectError(t, try(t, 1, Options{Out: dir, Steps: 8}), "--continue_path")
	check(t, os.Truncate(filepath.Join(dir, checkpoint.Name(6)), 900))
	check(t, try(t, 1, Options{ContinuePath: dir, Steps: 6}))
	if !reflect.DeepEqual(saved(t, dir, 6).Tensors, want) {
		t.Error("the repeated steps gave other weights")
	}
	golden.Compare(t, "steps", column(t, dir, "train", "step"), []float32{1, 2, 3, 4, 5, 6}, 0)
}

func TestRestoreLoadsWhatFitsAndStartsAfresh(t *testing.T) {
	from, dir := trained(t, 1, 5), t.TempDir()
	check(t, try(t, 2, Options{Out: dir, Steps: 1, RestorePath: from, Set: []string{"width=5", "training_seed=1"}}))
	if !reflect.DeepEqual(saved(t, dir, 1).Tensors["idle.weight"], saved(t, from, 5).Tensors["idle.weight"]) {
		t.Error("a tensor that fits was not loaded")
	}
	expectLogged(t, dir, "new: first.weight, first.bias, second.weight")
}

func TestBadSettingsAreNamed(t *testing.T) {
	for _, setting := range []string{"batch_size=0", "precision=fp8", "save_step=-1", "target_loss=eror", "widht=3", "print_step"} {
		key, _, _ := strings.Cut(setting, "=")
		expectError(t, try(t, 1, Options{Out: t.TempDir(), Steps: 1, Set: []string{setting}}), key)
	}
}

func TestMicroBatchesGiveTheWholeBatchsUpdate(t *testing.T) {
	set := []string{"centred=false", "global_batch_size=7", "held=5", "padding=600"}
	whole := trained(t, 1, 9, set...)
	for _, workers := range []int{1, 2} {
		split := trained(t, workers, 9, append(set, "max_memory_mib=1")...)
		expectLogged(t, split, "micro-batches of at most 1 rows")
		for name, want := range saved(t, whole, 9).Tensors {
			if name != "mean" { // a running statistic follows each micro-batch
				golden.Compare(t, name, saved(t, split, 9).Tensors[name].Data, want.Data, 1e-5)
			}
		}
		for _, name := range []string{"loss_0", "loss_1", "grad_norm_first", "grad_norm_second"} {
			golden.Compare(t, name, column(t, split, "train", name), column(t, whole, "train", name), 1e-5)
		}
		golden.Compare(t, "held-out error", column(t, split, "eval", "error"), column(t, whole, "eval", "error"), 1e-5)
	}
	expectError(t, try(t, 1, Options{Out: t.TempDir(), Steps: 1, Set: []string{"padding=2000", "max_memory_mib=1"}}), "out of memory", "even one row needs", "max_memory_mib")
}

func TestFrozenParametersStandStill(t *testing.T) {
	dir := trained(t, 2, 6, `freeze=["first.w*", "mean"]`, "save_step=1", "save_n_checkpoints=6")
	early, late := saved(t, dir, 1).Tensors, saved(t, dir, 6).Tensors
	if !reflect.DeepEqual(early["first.weight"], late["first.weight"]) || late["mean"].Data[0] != 0 || reflect.DeepEqual(early["first.bias"], late["first.bias"]) {
		t.Error("only the frozen tensors should stand still")
	}
	expectError(t, try(t, 1, Options{Out: t.TempDir(), Steps: 1, Set: []string{`freeze=["frist"]`}}), "frist", "matches no parameter")
	expectError(t, try(t, 1, Options{Out: t.TempDir(), Steps: 1, Set: []string{`freeze=["second"]`}}), "loss_1 reaches no parameter")
}

func TestACutTermIsNamed(t *testing.T) {
	expectError(t, try(t, 2, Options{Out: t.TempDir(), Steps: 1, Set: []string{"cut=true"}}), "style_loss reaches no parameter")
}
