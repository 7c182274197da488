package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

func (b *bench) command(name string, args ...string) *exec.Cmd {
	command := exec.Command(name, args...)
	command.Env = slices.Concat([]string{"SYRINX_CACHE=" + b.dir}, os.Environ(), b.environment) // the last of a name counts
	return command
}

// execute returns a command's output and its peak memory in MiB.
func (b *bench) execute(name string, args ...string) (output []byte, peak int64, err error) {
	var stderr bytes.Buffer
	command := b.command(name, args...)
	command.Stderr = &stderr
	if b.gpu {
		stop, err := watchGPU()
		if err != nil {
			return nil, 0, err
		}
		defer func() { peak = stop() }()
	}
	if output, err = command.Output(); err != nil {
		return nil, 0, fmt.Errorf("%s: %w\n%s", command, err, &stderr)
	}
	peak = command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
	if runtime.GOOS == "darwin" { // which counts bytes, not KiB
		peak >>= 10
	}
	return output, peak, nil
}

// watchGPU samples the memory in use until stop is called, which returns how far
// it rose. That includes the CUDA context, which PyTorch's own figure leaves out.
func watchGPU() (stop func() int64, err error) {
	query := []string{"--query-gpu=memory.used", "--format=csv,noheader,nounits", "--id=0"}
	idle, err := exec.Command("nvidia-smi", query...).Output()
	if err != nil {
		return nil, fmt.Errorf("nvidia-smi: %w", err)
	}
	var samples bytes.Buffer
	watcher := exec.Command("nvidia-smi", append(query, "--loop-ms=50")...)
	watcher.Stdout = &samples
	return func() int64 {
		watcher.Process.Signal(os.Interrupt)
		watcher.Wait()
		return largest(samples.String()) - largest(string(idle))
	}, watcher.Start()
}

func largest(numbers string) (most int64) {
	for _, field := range strings.Fields(numbers) {
		n, _ := strconv.ParseInt(field, 10, 64)
		most = max(most, n)
	}
	return most
}
