package trainer

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/syrinx-tts/syrinx/internal/checkpoint"
	"github.com/syrinx-tts/syrinx/internal/golden"
)

func expectLogged(t *testing.T, dir string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if log := text(t, dir, "train.log"); !strings.Contains(log, part) {
			t.Errorf("want %q in the log:\n%s", part, log)
		}
	}
}

func TestAnotherBatchSizeBeginsTheEpochAgain(t *testing.T) {
	for size, steps := range map[int]int{1: 10, 3: 4, 8: 2, 10: 1} {
		dir := trained(t, 1, 2)
		check(t, try(t, 2, Options{ContinuePath: dir, Set: []string{fmt.Sprint("global_batch_size=", size), "epochs=1"}}))
		var bits float32
		for _, batch := range column(t, dir, "train", "items_0")[2:] {
			bits += batch
		}
		if bits != 1<<10-1 {
			t.Errorf("batches of %d had the items %b", size, int(bits))
		}
		expectLogged(t, dir, "epoch begins again", fmt.Sprintf("step %d/%[1]d", 2+steps))
	}
}

func TestOnlyTheFeaturesOfTheAudioBlockAreFixed(t *testing.T) {
	continued := func(dir string, set ...string) error {
		return try(t, 1, Options{ContinuePath: dir, Steps: 2, Set: set})
	}
	dir := trained(t, 1, 1, "audio.num_mels=80")
	expectError(t, continued(dir, "audio.num_mels=40"), "audio.num_mels was 80 and is now 40")
	expectError(t, continued(dir, "audio=null"), "audio was a block and is now null")
	expectError(t, continued(trained(t, 1, 1), "audio.num_mels=80"), "audio was null and is now a block")
	check(t, continued(dir, "audio.power=1.2", "audio.griffin_lim_iters=5"))
}

func TestOtherHeldOutItemsReplaceTheBestModel(t *testing.T) {
	// Nothing is learnt, and the further items are harder.
	dir := trained(t, 1, 3, `freeze=["*.weight"]`, "poisoned=[4,5]")
	check(t, try(t, 1, Options{ContinuePath: dir, Steps: 4, Set: []string{"held=20"}}))
	best, err := checkpoint.Read(filepath.Join(dir, checkpoint.BestName), nil)
	check(t, err)
	if scores := column(t, dir, "eval", "error"); scores[1] <= scores[0] || best.Step != 4 {
		t.Errorf("the scores are %v, and the best model is of step %d", scores, best.Step)
	}
	expectLogged(t, dir, "measured 1 and now measures 20")
}

func TestContinuingSaysWhatIsInTheWay(t *testing.T) {
	dir := trained(t, 1, 3)
	check(t, try(t, 1, Options{ContinuePath: dir, Steps: 2}))
	expectLogged(t, dir, "Finished at step 3 already")
	expectError(t, try(t, 1, Options{ContinuePath: filepath.Join(dir, checkpoint.Name(3))}), "is not a folder", "--restore_path")
	file := saved(t, dir, 3)
	delete(file.Tensors, "optimizer.exp_avg.first.bias")
	check(t, checkpoint.Write(filepath.Join(dir, checkpoint.Name(3)), file))
	expectError(t, try(t, 1, Options{ContinuePath: dir}), "exp_avg.first.bias is missing", "--restore_path")
}

func TestAStreakSparesTheLastGoodCheckpoint(t *testing.T) {
	dir := t.TempDir()
	set := []string{"poisoned=[2,3,4,5,6,7,8,9,10,11]", "save_step=1", "save_n_checkpoints=1"}
	expectError(t, try(t, 1, Options{Out: dir, Steps: 20, Set: set}), "10 steps in a row")
	saved(t, dir, 1)
}

func TestMicroBatchesResumeExactlyAndForgetANaN(t *testing.T) {
	set := []string{"global_batch_size=7", "padding=600", "max_memory_mib=1", "poisoned=[3]"}
	whole := trained(t, 2, 6, set...)
	expectLogged(t, whole, "micro-batches")
	golden.Compare(t, "finite steps", []float32{float32(len(column(t, whole, "train", "grad_norm_first")))}, []float32{5}, 0)
	for _, stop := range []int{1, 3, 4} {
		dir := trained(t, 2, stop, set...)
		check(t, try(t, 2, Options{ContinuePath: dir, Steps: 6}))
		if !reflect.DeepEqual(saved(t, dir, 6).Tensors, saved(t, whole, 6).Tensors) {
			t.Errorf("stopping at step %d changes the result", stop)
		}
	}
}

func TestALargeLateEvaluationIsSplitAloneAndInTime(t *testing.T) {
	whole, split := trained(t, 1, 6, "held=8", "late=600"), trained(t, 1, 6, "held=8", "late=600", "max_memory_mib=1")
	expectLogged(t, split, "evaluation takes at most 1 rows")
	if !slices.Equal(column(t, split, "train", "loss_0"), column(t, whole, "train", "loss_0")) {
		t.Error("the training batches were split too")
	}
}
