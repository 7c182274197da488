package trainer

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/checkpoint"
	"github.com/syrinx-tts/syrinx/internal/golden"
)

func TestCheckpointsByTime(t *testing.T) {
	for setting, want := range map[string]int{"save_minutes=1e-12": 5, "save_minutes=5": 1, "save_minutes=0": 1} {
		if kept, _ := checkpoint.List(trained(t, 3, 5, setting)); len(kept) != want {
			t.Errorf("%s leaves %d checkpoints, want %d", setting, len(kept), want)
		}
	}
}

func TestTrainingDoesNotReachIntoAFileBeingWritten(t *testing.T) {
	dir := trained(t, 1, 7, "save_step=1", "save_n_checkpoints=7", "run_eval_steps=2")
	for step := 1; step < 7; step++ {
		if !reflect.DeepEqual(saved(t, dir, step).Tensors, saved(t, trained(t, 1, step), step).Tensors) {
			t.Errorf("checkpoint %d differs from the last one of a run that ends there", step)
		}
	}
}

// scribble spoils the host's copies, which is harmless without a Push.
func scribble(device graph.Device, variables []*graph.Variable) error {
	err := device.Pull(variables...)
	for _, v := range variables {
		clear(v.Data)
	}
	return err
}

// countAndReset pushes a variable's first value back, as a decoder might its state.
func countAndReset(device graph.Device) error {
	g, count := graph.New(), graph.NewVariable("count", 1<<14)
	g.Assign(count, g.Read(count).Plus(1))
	program, err := device.Compile(g)
	if err != nil {
		return err
	}
	_, err = program.Run(nil)
	if err = errors.Join(err, device.Push(count), device.Pull(count)); err == nil && count.Data[0] != 0 {
		return errors.New("a Push did not restore the first value")
	}
	return err
}

func TestHooksReachNeitherTrainingNorItsFiles(t *testing.T) {
	set := []string{"width=16384", "save_step=1", "run_eval_steps=2"} // wide enough for the CPU to borrow
	plain, meddled := trained(t, 1, 5, set...), trained(t, 1, 5, append(set, "meddle=true")...)
	for _, name := range []string{checkpoint.BestName, checkpoint.Name(4), checkpoint.Name(5)} {
		want, wantErr := checkpoint.Read(filepath.Join(plain, name), nil)
		got, err := checkpoint.Read(filepath.Join(meddled, name), nil)
		if check(t, errors.Join(wantErr, err)); !reflect.DeepEqual(got.Tensors, want.Tensors) {
			t.Errorf("the hooks changed %s", name)
		}
	}
}

func TestAFailedWriteSoonEndsTheRun(t *testing.T) {
	dir := trained(t, 1, 1)
	check(t, os.Mkdir(filepath.Join(dir, checkpoint.Name(2)), 0o777))
	err := try(t, 2, Options{ContinuePath: dir, Steps: 1 << 30, Set: []string{"save_step=2"}})
	expectError(t, err, "cannot write", checkpoint.Name(2))
}

func TestResumeWithOtherWorkers(t *testing.T) {
	whole, parts := trained(t, 1, 10), trained(t, 3, 2)
	check(t, try(t, 1, Options{ContinuePath: parts, Steps: 5}))
	check(t, try(t, 2, Options{ContinuePath: parts, Steps: 10}))
	for name, want := range saved(t, whole, 10).Tensors {
		golden.Compare(t, name, saved(t, parts, 10).Tensors[name].Data, want.Data, 1e-5)
	}
	golden.Compare(t, "items", column(t, parts, "train", "items_0"), column(t, whole, "train", "items_0"), 0)
	if strings.Contains(text(t, parts, "train.log"), "has changed") {
		t.Error("other workers were taken for other data")
	}
	check(t, try(t, 2, Options{ContinuePath: parts, Steps: 11, Set: []string{"items=12"}}))
	if !strings.Contains(text(t, parts, "train.log"), "there were 11 items and there are 13") {
		t.Error("the new items went unnoticed")
	}
}
