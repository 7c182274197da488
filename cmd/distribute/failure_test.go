package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/syrinx-tts/syrinx/internal/command/commandtest"
)

func TestBadInputIsNamedBeforeTheFirstStep(t *testing.T) {
	corpus, empty, damaged := commandtest.Corpus(t), t.TempDir(), commandtest.Corpus(t)
	check(t, os.WriteFile(filepath.Join(damaged, "wavs", "clip3.wav"), []byte("not audio at all"), 0o666))
	config := filepath.Join(t.TempDir(), "typo.json")
	check(t, os.WriteFile(config, []byte("{\n\"model\": \"hifigan\",\n\"seq_length\": 8192\n}"), 0o666))
	for _, c := range []struct{ flags, want []string }{
		{flagsFor("pwgan", empty), []string{empty}},
		{flagsFor("pwgan", damaged), []string{"clip3.wav"}},
		{flagsFor("tacotron2", damaged), []string{"clip3.wav"}},
		{flagsFor("tacotron2", empty), []string{"metadata.csv"}},
		{flagsFor("pwgan", corpus, "--config", config), []string{"typo.json:3", `did you mean "seq_len"`}},
		{flagsFor("pwgan", corpus, "--config", "absent.json"), []string{"absent.json"}},
		{flagsFor("pwgan", corpus, "--coqpit.audio.hop_length", "200"), []string{"upsample_factors", "256", "200"}},
		{flagsFor("pwgan", corpus, "--set", "model=univnet"), []string{"univnet"}},
		{flagsFor("pwgan", corpus, "--script", "tacotron"), []string{"parallel_wavegan"}},
		{flagsFor("pwgan", corpus, "--script", "train_glow_tts.py"), []string{"train_glow_tts.py"}},
		{flagsFor("pwgan", corpus, "--script", "/bin/sh"), []string{"not a program built with Syrinx", "trainer.Main"}},
		{flagsFor("pwgan", corpus, "--script", commandtest.Path("distribute")), []string{"distribute itself"}},
		{flagsFor("pwgan", corpus, "--stall_timeout", "10ms"), []string{"--stall_timeout", "1s"}},
		{flagsFor("pwgan", corpus, "--max_restarts", "-1"), []string{"--max_restarts"}},
		{flagsFor("pwgan", corpus, "--nnodes", "2"), []string{"--node_rank"}},
		{flagsFor("pwgan", corpus, "--device", "tpu"), []string{"tpu"}},
		{flagsFor("pwgan", corpus, "--restore_path", config), []string{"typo.json"}},
		{flagsFor("pwgan", corpus, "--worker", "2"), []string{"-worker", "--help"}},
		{flagsFor("pwgan", corpus, "stray", "--help"), []string{`"stray" is not a flag`}},
		{nil, []string{"--config"}},
	} {
		out := t.TempDir()
		commandtest.Refuses(t, c.want, "distribute", slices.Concat(c.flags, []string{"--workers", "2", "--steps", "1", "--out", out})...)
		if _, err := os.Stat(filepath.Join(out, "metrics.jsonl")); err == nil {
			t.Errorf("%v got as far as training", c.flags)
		}
	}
}

func TestWithoutRestartsADeadWorkerEndsTheRun(t *testing.T) {
	flags := flagsFor("pwgan", commandtest.Corpus(t), "--workers", "3", "--max_restarts", "0")
	for victim := range 3 {
		r := start(t, t.TempDir(), flags...)
		r.reach(1)
		check(t, syscall.Kill(r.workers()[victim], syscall.SIGKILL))
		cause := fmt.Sprintf("worker %d was killed", victim)
		if r.endsWith(1, cause); strings.Count(r.output(), "killed") != 1 || strings.Count(r.Read("train.log"), cause) != 1 {
			t.Errorf("want the cause once, on the screen and in train.log; got:\n%s", r.output())
		}
	}
}

// With no checkpoint yet, a restart must begin as the run did, whatever has become of its config.
func TestARestartBeforeAnyCheckpointRepeatsTheStart(t *testing.T) {
	corpus, config := commandtest.Corpus(t), filepath.Join(t.TempDir(), "config.json")
	check(t, os.WriteFile(config, []byte(commandtest.Folder{T: t, Dir: "testdata"}.Read("pwgan.json")), 0o666))
	flags := flagsFor("pwgan", corpus, "--restore_path", commandtest.Train(t, flagsFor("pwgan", corpus), 1, 1).Dir)
	r := start(t, t.TempDir(), slices.Concat(flags, []string{"--config", config, "--workers", "2"})...)
	r.reach(2)
	check(t, os.Remove(config))

	// While the launcher is held up, no worker is left to hold the folder.
	check(t, r.cmd.Process.Signal(syscall.SIGSTOP))
	for _, worker := range r.workers() {
		syscall.Kill(worker, syscall.SIGKILL)
	}
	r.until(func() bool { return len(r.workers()) == 0 })
	commandtest.Refuses(t, []string{"another run is using"}, "distribute", "--continue_path", r.Dir, "--device", "cpu")
	check(t, r.cmd.Process.Signal(syscall.SIGCONT))

	r.resume()
	r.finishAlike(flags, 2)
}

func TestAnInterruptedRunSavesAndContinuesExactly(t *testing.T) {
	flags := flagsFor("pwgan", commandtest.Corpus(t))
	r := start(t, t.TempDir(), append(flags, "--workers", "3")...)
	r.reach(1)
	check(t, r.cmd.Process.Signal(syscall.SIGTERM))
	r.endsWith(130, "--continue_path")
	last := len(r.Rows("train")) + 2
	commandtest.Run(t, "distribute", "--continue_path", r.Dir, "--workers", "3", "--device", "cpu", "--steps", fmt.Sprint(last))
	if !equal(r.Folder, commandtest.Train(t, flags, 3, last), last) {
		t.Error("the result differs from that of an unbroken run")
	}
}

// The limit on a file's size lets the best model through, but no checkpoint.
func TestAFullDiskEndsTheRunAndSparesTheLastCheckpoint(t *testing.T) {
	run := commandtest.Train(t, flagsFor("pwgan", commandtest.Corpus(t)), 1, 2)
	before := run.Read("checkpoint_2.safetensors")
	r := startCommand(t, run.Dir, exec.Command("bash", "-c", `ulimit -f "$0" && exec "$@"`, fmt.Sprint(len(before)*3/4/1024),
		commandtest.Path("distribute"), "--continue_path", run.Dir, "--workers", "2", "--device", "cpu",
		"--set", "save_step=3", "--set", "save_n_checkpoints=1"))
	r.endsWith(1, "cannot write", "checkpoint_3.safetensors")
	if strings.Contains(r.output(), "Restarting") || r.saving() || run.Read("checkpoint_2.safetensors") != before {
		t.Errorf("want no restart, no unfinished file and the old checkpoint:\n%s", r.output())
	}
	commandtest.Run(t, "distribute", "--continue_path", run.Dir, "--device", "cpu", "--steps", "3")
}

func TestTwoJobsAtOnceShareOnlyAColdCache(t *testing.T) {
	t.Setenv("SYRINX_CACHE", t.TempDir())
	parent := t.TempDir()
	flags := flagsFor("pwgan", commandtest.Corpus(t), "--workers", "3", "--steps", "4", "--set", "output_path="+parent,
		"--set", "save_step=1", "--set", "save_n_checkpoints=1")
	for _, r := range []*running{start(t, "", flags...), start(t, "", flags...)} {
		r.endsWith(0, "The global batch is 6, split 2 + 2 + 2", "items/s", "s/step", "data ", "peers ")
	}
	saved, _ := filepath.Glob(filepath.Join(parent, "*", "checkpoint_*"))
	if len(saved) != 2 || !equal(commandtest.Folder{T: t, Dir: filepath.Dir(saved[0])}, commandtest.Folder{T: t, Dir: filepath.Dir(saved[1])}, 4) {
		t.Errorf("want two equal runs with a checkpoint each; got %v", saved)
	}
}

func TestContinuingNoticesNewDataButNotAMove(t *testing.T) {
	run, moved := commandtest.Train(t, flagsFor("pwgan", commandtest.Corpus(t)), 1, 1), commandtest.Corpus(t)
	flags := []string{"--continue_path", run.Dir, "--device", "cpu", "--set", "data_path=" + filepath.Join(moved, "wavs"), "--steps"}
	if output := commandtest.Run(t, "distribute", append(flags, "2")...); strings.Contains(output, "has changed") {
		t.Errorf("the clips have only moved:\n%s", output)
	}
	check(t, os.Remove(filepath.Join(moved, "wavs", "clip4.wav")))
	if output := commandtest.Run(t, "distribute", append(flags, "3")...); !strings.Contains(output, "there were 11 items and there are 10") {
		t.Errorf("a clip is gone:\n%s", output)
	}
}
