// Package fakegpu lets tests run the CUDA back end where there is no GPU.
//
// It builds one shared library that stands in for the driver, NVRTC, cuBLAS, cuDNN, cuFFT and NCCL. Its NVRTC hands
// the generated kernels to the host's C++ compiler, and the rest are plain loops. It is stricter than a GPU: fresh
// memory holds NaNs, a misaligned vector access or a bank conflict in ldmatrix traps, warps run one at a time up to
// each barrier, and a CUDA graph runs in the order least like the one it was captured in. It shows that the Go code
// and the kernels are consistent with our reading of NVIDIA's documentation, not that they run on a GPU.
package fakegpu

import (
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/syrinx-tts/syrinx/internal/backend/cuda/nv"
)

// Environment variables that change the stand-in's behaviour.
const (
	// Capability is every GPU's compute capability, 90 unless set.
	Capability = "FAKEGPU_CAPABILITY"
	// Dry, when set, checks each call but compiles and computes nothing, so that full-size models take seconds.
	Dry = "FAKEGPU_DRY"
	// Memory is every GPU's size in bytes, 16 GiB unless set.
	Memory = "FAKEGPU_MEMORY"
	// Races, when 1, ends the process if a kernel's threads race, whatever its results. Kernels then run several times slower.
	Races = "FAKEGPU_RACES"
	// RefuseConvolutions, when set, leaves cuDNN with no algorithm for any problem.
	RefuseConvolutions = "FAKEGPU_REFUSE_CONVOLUTIONS"
	// NoSuggestions, when set, keeps cuDNN's heuristics from naming the algorithm that it has.
	NoSuggestions = "FAKEGPU_NO_SUGGESTIONS"
	// Stall, when set, makes NCCL's exchanges never finish.
	Stall = "FAKEGPU_STALL"
	// Sources names a folder that gets a copy of each source given to NVRTC.
	Sources = "FAKEGPU_SOURCES"
)

//go:embed src
var sources embed.FS

// UUID is the name of GPU i, for CUDA_VISIBLE_DEVICES.
func UUID(i int) string {
	return fmt.Sprintf("GPU-%02x010203-0405-0607-0809-0a0b0c0d0e0f", 0xa0+i)
}

// Install gives this process and its children the given number of GPUs, until the test ends, and returns the folder
// of the libraries. It skips the test on a machine that is not Linux or has no g++.
func Install(t testing.TB, gpus int) string {
	t.Helper()
	if _, err := exec.LookPath("g++"); err != nil || runtime.GOOS != "linux" {
		t.Skip("emulating a GPU needs Linux and g++")
	}
	dir := t.TempDir()
	environment, err := Write(dir, gpus)
	if err != nil {
		t.Fatal(err)
	}
	for name, value := range environment {
		t.Setenv(name, value)
	}
	t.Setenv("SYRINX_CACHE", t.TempDir())
	t.Setenv("CUDA_VISIBLE_DEVICES", "") // restores the variable afterwards
	os.Unsetenv("CUDA_VISIBLE_DEVICES")
	return dir
}

// Write puts the libraries in an empty folder, and returns the environment in which a process has so many GPUs.
func Write(dir string, gpus int) (map[string]string, error) {
	image, err := build()
	if err != nil {
		return nil, err
	}
	return map[string]string{nv.PathVariable: dir, "FAKEGPU_DIR": dir, "FAKEGPU_COUNT": strconv.Itoa(gpus)}, write(dir, image)
}

func write(dir string, image []byte) error {
	if err := os.CopyFS(dir, sources); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "fake.so"), image, 0o755); err != nil {
		return err
	}
	for _, name := range []string{"cuda.so.1", "nvrtc.so.12", "cublas.so.12", "cudnn.so.9", "cufft.so.11", "nccl.so.2"} {
		if err := os.Symlink("fake.so", filepath.Join(dir, "lib"+name)); err != nil {
			return err
		}
	}
	return nil
}

var build = sync.OnceValues(func() ([]byte, error) {
	dir, err := os.MkdirTemp("", "fakegpu")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, sources); err != nil {
		return nil, err
	}
	// Fibers jump between stacks, which a fortified longjmp forbids.
	cmd := exec.Command("g++", "-std=c++17", "-O1", "-U_FORTIFY_SOURCE", "-shared", "-fPIC", "-Wl,-Bsymbolic",
		"-o", "fake.so", "src/fake.cc", "-ldl", "-pthread")
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the stand-in for CUDA: %w\n%s", err, out)
	}
	return os.ReadFile(filepath.Join(dir, "fake.so"))
})
