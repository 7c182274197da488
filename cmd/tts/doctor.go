package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"github.com/urfave/cli/v3"

	"github.com/syrinx-tts/syrinx/internal/backend/cpu/kernel"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda"
	"github.com/syrinx-tts/syrinx/internal/cachedir"
	"github.com/syrinx-tts/syrinx/internal/command"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name: "doctor", Usage: "show the CPU kernels, GPUs, libraries and programs found, and how to get what is missing",
		UsageText: command.Usage("tts doctor\nIt fails only if a visible GPU cannot be used.", "tts doctor", "CUDA_VISIBLE_DEVICES=0,2 tts doctor"),
		Action:    doctor,
	}
}

func doctor(_ context.Context, c *cli.Command) error {
	if c.NArg() > 0 {
		return fmt.Errorf("doctor takes no arguments, but got %q", c.Args().Slice())
	}
	fmt.Println(command.Version())
	showCPU()
	gpus, usable := showGPUs()
	if runtime.GOOS == "linux" {
		usable = showLibraries(gpus) && usable
	}
	showProgram("espeak-ng", "use_phonemes")
	showProgram("ffmpeg", "MP3, Ogg, Opus and M4A")
	if dir, err := cachedir.Root(); err != nil {
		show("Cache", "none (%v); name a folder in SYRINX_CACHE", err)
	} else {
		show("Cache", "%s", dir)
	}
	switch {
	case !usable:
		return errors.New("a GPU cannot be used as things are; fix what is shown above, or use --device cpu")
	case gpus == 0:
		fmt.Println("\nTraining and speech will run on the CPU, which needs none of NVIDIA's libraries.")
	default:
		fmt.Printf("\nTraining will use %d GPU(s), and speech the first.\n", gpus)
	}
	return nil
}

func show(subject, format string, args ...any) {
	fmt.Printf("%-10s %s\n", subject, fmt.Sprintf(format, args...))
}

func showCPU() {
	sets := kernel.Sets()
	if len(sets) == 1 {
		show("CPU", "%d threads, plain Go kernels; the fast ones need x86-64 with AVX2", runtime.GOMAXPROCS(0))
		return
	}
	show("CPU", "%d threads, %s kernels", runtime.GOMAXPROCS(0), sets[0].Name)
}

// showGPUs returns how many are visible, and whether a run could use them all.
func showGPUs() (count int, usable bool) {
	gpus, err := cuda.Devices()
	visible, restricted := os.LookupEnv("CUDA_VISIBLE_DEVICES")
	switch {
	case err != nil:
		show("GPU", "%v", err)
	case len(gpus) > 0:
	case runtime.GOOS != "linux":
		show("GPU", "none; only NVIDIA's are used, on Linux")
	case restricted:
		show("GPU", "none visible, with CUDA_VISIBLE_DEVICES=%q", visible)
	default:
		show("GPU", "none")
	}
	for _, gpu := range gpus {
		subject := fmt.Sprint("GPU ", gpu.Index)
		if old := gpu.Usable(); old != nil {
			show(subject, "%v", old)
			err = cmp.Or(err, old)
			continue
		}
		show(subject, "%s, %.0f GiB, compute capability %d.%d, %s", gpu.Name, float64(gpu.Memory)/(1<<30), gpu.Major, gpu.Minor, gpu.UUID)
	}
	return len(gpus), err == nil
}

// showLibraries reports whether a run on so many GPUs has all that it needs.
func showLibraries(gpus int) (enough bool) {
	enough = true
	for _, library := range cuda.Probe() {
		if library.Err == nil {
			show(library.Name, "%s", library.Found)
			continue
		}
		show(library.Name, "unavailable; needed for %s", library.Purpose)
		show("", "%v", library.Err)
		enough = enough && (gpus == 0 || gpus == 1 && library.Exchanges)
	}
	return enough
}

func showProgram(name, purpose string) {
	path, err := exec.LookPath(name)
	if err != nil {
		show(name, "unavailable; needed for %s", purpose)
		show("", "install it with `apt install %s` or `brew install %[1]s`", name)
		return
	}
	show(name, "%s", path)
}
