package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/syrinx-tts/syrinx/internal/backend/cuda"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/fakegpu"
	"github.com/syrinx-tts/syrinx/internal/command/commandtest"
)

var onGPU = []string{"--device", "cuda", "--set", "precision=fp32"}

// cheap spares the emulated GPU, whose loops are plain and whose compiler is slow.
var cheap = []string{
	"--set", "seq_len=256", "--set", `stft_loss_params={"n_ffts": [64], "hop_lengths": [16], "win_lengths": [48]}`,
	"--set", "generator_model_params.num_res_blocks=2", "--set", "generator_model_params.stacks=1",
	"--set", "discriminator_model_params.num_layers=3",
}

func needGPU(t *testing.T) {
	if gpus, err := cuda.Devices(); err == nil && len(gpus) == 0 && os.Getenv("SYRINX_TEST_GPU") == "" {
		t.Skip("no GPU")
	}
}

func TestGPUWorkersAgree(t *testing.T) {
	needGPU(t)
	corpus := commandtest.Corpus(t)
	for _, model := range models {
		t.Run(model, func(t *testing.T) { checkAgreement(t, model, flagsFor(model, corpus, onGPU...), 3) })
	}
}

func TestEmulatedWorkersAgree(t *testing.T) {
	fakegpu.Install(t, 3)
	flags := append(flagsFor("pwgan", commandtest.Corpus(t), onGPU...), cheap...)
	checkAgreement(t, "pwgan", flags, 3)
	checkRestart(t, flags, syscall.SIGKILL)
}

func TestGPUWorkerThatDiesIsRestarted(t *testing.T) {
	needGPU(t)
	checkRestart(t, append(flagsFor("pwgan", commandtest.Corpus(t), onGPU...), cheap...), syscall.SIGKILL)
}

func TestGPUWorkerThatHangsIsRestarted(t *testing.T) {
	needGPU(t)
	flags := append(flagsFor("pwgan", commandtest.Corpus(t), onGPU...), cheap...)
	checkRestart(t, append(flags, "--stall_timeout", "20s"), syscall.SIGSTOP)
}

// checkRestart signals one of three workers, which leaves the others waiting, most likely inside NCCL. The run must
// then go on to the weights of an unbroken one.
func checkRestart(t *testing.T, flags []string, signal syscall.Signal) {
	r := start(t, t.TempDir(), append(flags, "--workers", "3", "--set", "save_step=2", "--set", "epochs=1000000")...)
	r.reach(3)
	check(t, syscall.Kill(r.workers()[1], signal))
	r.resume()
	r.reach(len(r.Rows("train")) + 1)
	r.finishAlike(append(flags, "--set", "epochs=1000000"), 3)
}

// Coqui TTS dies at step 2 of this command.
func TestCommandLineOf2021(t *testing.T) {
	fakegpu.Install(t, 4)
	t.Setenv("CUDA_VISIBLE_DEVICES", "0,1,2")
	config, err := os.ReadFile("testdata/mozilla.json")
	check(t, err)
	t.Chdir(commandtest.Corpus(t))
	check(t, os.WriteFile("config.json", config, 0o666))
	output := commandtest.Run(t, "distribute", "--script", "train_vocoder_gan.py", "--config_path", "config.json")
	folders, _ := filepath.Glob("runs/pwgan-*")
	if len(folders) != 1 || !strings.Contains(output, "split 1 + 1 + 1") || !strings.Contains(output, "bf16") {
		t.Fatalf("want one run on three GPUs; got the folders %v and:\n%s", folders, output)
	}
	if rows := (commandtest.Folder{T: t, Dir: folders[0]}).Rows("train"); len(rows) != 4 || !(rows[3]["D_loss"] > 0) {
		t.Errorf("want an epoch of 4 steps, ending with the discriminator on; got %v", rows)
	}
}

func TestDeviceLists(t *testing.T) {
	fakegpu.Install(t, 3)
	flags := flagsFor("pwgan", commandtest.Corpus(t), "--device", "auto", "--steps", "1", "--set", "run_eval=false")
	flags = slices.Concat(flags, cheap)
	for list, want := range map[string]string{"2, " + fakegpu.UUID(0): "Workers: 2, the first on GPU 0 (Emulated GPU 2", "": "Workers: 1, the first on CPU", "-1": "Workers: 1, the first on CPU"} {
		t.Setenv("CUDA_VISIBLE_DEVICES", list)
		if output := commandtest.Run(t, "distribute", append(flags, "--out", t.TempDir())...); !strings.Contains(output, want) {
			t.Errorf("CUDA_VISIBLE_DEVICES=%q should say %q:\n%s", list, want, output)
		}
	}
	for _, list := range []string{"0,0", "1,3", "GPU-ffff"} {
		t.Setenv("CUDA_VISIBLE_DEVICES", list)
		commandtest.Refuses(t, []string{"CUDA_VISIBLE_DEVICES"}, "distribute", append(flags, "--out", t.TempDir())...)
	}
}

func TestUnusableGPUIsNeverReplacedByTheCPU(t *testing.T) {
	fakegpu.Install(t, 1)
	flags := flagsFor("pwgan", commandtest.Corpus(t), "--steps", "1", "--out", t.TempDir())
	t.Setenv(fakegpu.Capability, fmt.Sprint(70))
	commandtest.Refuses(t, []string{"compute capability", "8.0"}, "distribute", append(flags, "--device", "auto")...)
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	commandtest.Refuses(t, []string{"no GPU is visible"}, "distribute", append(flags, "--device", "cuda")...)
}
