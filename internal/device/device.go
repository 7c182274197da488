// Package device picks and opens a back end. A GPU that is present or asked for
// but unusable is an error, never a reason to use the CPU.
package device

import (
	"errors"
	"fmt"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/cpu"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda"
	"github.com/syrinx-tts/syrinx/internal/collective"
	"github.com/syrinx-tts/syrinx/internal/launch"
)

// The values of --device.
const (
	Auto = "auto"
	CPU  = "cpu"
	CUDA = "cuda"
)

var errNoGPU = errors.New("--device cuda was asked for, but no GPU is visible; " +
	"check that nvidia-smi lists one (it needs NVIDIA's driver, libcuda.so.1) and that CUDA_VISIBLE_DEVICES does not hide it")

// Options describe the device to open.
type Options struct {
	Kind      string // Auto if empty
	GPU       int    // among the visible ones
	Precision string // on a GPU: "fp32", or else bfloat16
	Threads   int    // on the CPU; 0 is all cores
	Group     collective.Group
	// HalfWeights lets the CPU keep a decoder's fixed weights in float16.
	HalfWeights bool
	// Borrow picks the variables in whose own Data the CPU may compute.
	Borrow func(*graph.Variable) bool
}

// Open returns the device: for Auto, a GPU if there is one.
func Open(o Options) (graph.Device, error) {
	gpus, err := choose(o.Kind, cuda.Devices)
	if err != nil {
		return nil, err
	}
	if len(gpus) == 0 {
		return cpu.New(cpu.Options{Threads: o.Threads, Group: o.Group, HalfWeights: o.HalfWeights, Borrow: o.Borrow}), nil
	}
	precision := cuda.BF16
	if o.Precision == cuda.FP32 {
		precision = cuda.FP32
	}
	gpu, err := cuda.New(cuda.Options{Index: o.GPU, Precision: precision, Group: o.Group})
	if err != nil {
		return nil, err
	}
	return gpu, nil
}

// ForWorkers returns the GPUs that a launcher hands out, given its --device and
// --gpus flags. None means the CPU. The process must not use CUDA afterwards.
func ForWorkers(kind, list string) ([]string, error) {
	if kind == CPU && list != "" {
		return nil, errors.New("--gpus and --device cpu contradict each other; drop one")
	}
	return choose(kind, func() ([]string, error) { return launch.FindGPUs(list, all) })
}

func all() ([]launch.Device, error) {
	gpus, err := cuda.Devices()
	devices := make([]launch.Device, len(gpus))
	for i, gpu := range gpus {
		devices[i] = launch.Device{Name: gpu.Name, UUID: gpu.UUID}
	}
	return devices, err
}

// choose looks for GPUs, unless the kind rules them out.
func choose[GPU any](kind string, find func() ([]GPU, error)) ([]GPU, error) {
	switch kind {
	case CPU:
		return nil, nil
	case "", Auto, CUDA:
		gpus, err := find()
		if err == nil && len(gpus) == 0 && kind == CUDA {
			err = errNoGPU
		}
		return gpus, err
	}
	return nil, fmt.Errorf("--device is %q; use auto, cpu or cuda", kind)
}
