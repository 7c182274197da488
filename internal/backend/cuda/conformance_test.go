package cuda

import (
	"cmp"
	"errors"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/conformance"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/fakegpu"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/kernel"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/nv"
	"github.com/syrinx-tts/syrinx/internal/collective"
)

var precisions = []struct {
	name      string
	tolerance float64
}{{FP32, conformance.Float32}, {BF16, conformance.BFloat16}}

// opener gives each worker the GPU of its rank.
func opener(precision string) conformance.Opener {
	return func(group collective.Group) (graph.Device, error) {
		return New(Options{Index: group.Rank(), Precision: precision, Group: group})
	}
}

func mustOpen(t testing.TB, precision string) *Device {
	t.Helper()
	d, err := New(Options{Precision: precision})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := d.Close(); err != nil {
			t.Error(err)
		}
	})
	return d
}

// needGPU skips the test on a machine without one, unless SYRINX_TEST_GPU says that there must be one.
func needGPU(t testing.TB) {
	t.Helper()
	gpus, err := Devices()
	if err != nil || len(gpus) == 0 && os.Getenv("SYRINX_TEST_GPU") != "" {
		t.Fatal(cmp.Or(err, errors.New("there is no GPU, but SYRINX_TEST_GPU is set")))
	}
	if len(gpus) == 0 {
		t.Skip("no GPU")
	}
}

func checkConformance(t *testing.T) {
	defer func(old int) { kernel.MapThreads = old }(kernel.MapThreads)
	kernel.MapThreads = 32 // small cases then get the kernels that full-size layers do
	for _, p := range precisions {
		t.Run(p.name, func(t *testing.T) {
			conformance.Run(t, opener(p.name), p.tolerance)
			device := mustOpen(t, p.name)
			for _, c := range cases {
				t.Run(c.Name, func(t *testing.T) { conformance.Check(t, device, c, p.tolerance) })
			}
			t.Run("reuse", func(t *testing.T) { checkReuse(t, device, p.tolerance) })
			t.Run("twins", func(t *testing.T) { checkTwins(t, device, p.tolerance) })
		})
	}
}

// checkReuse makes small buffers share memory as large ones do, which gives the graphs many more edges.
func checkReuse(t *testing.T, device graph.Device, tolerance float64) {
	defer func(old int) { spareRoom = old }(spareRoom)
	spareRoom = 4096
	for _, c := range conformance.Cases() {
		if slices.Contains([]string{"block", "scan", "stft", "tangle"}, path.Dir(c.Name)) {
			t.Run(c.Name, func(t *testing.T) { conformance.Check(t, device, c, tolerance) })
		}
	}
}

func TestGPUConformance(t *testing.T) {
	needGPU(t)
	checkConformance(t)
}

func TestEmulatedConformance(t *testing.T) {
	fakegpu.Install(t, 1)
	t.Setenv(fakegpu.Races, "1")
	sources := t.TempDir()
	t.Setenv(fakegpu.Sources, sources)
	checkConformance(t)
	t.Run("nvrtc", func(t *testing.T) { checkWithNVRTC(t, sources) })
}

// checkWithNVRTC gives the real compiler each source that the stand-in was given.
func checkWithNVRTC(t *testing.T, folder string) {
	prefix := os.Getenv("SYRINX_TEST_CUDA")
	t.Setenv(nv.PathVariable, "")
	t.Setenv("CUDA_HOME", prefix)
	nvrtc, err := nv.LoadNVRTC(13)
	if _, missing := errors.AsType[*nv.MissingError](err); missing && prefix == "" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob(filepath.Join(folder, "*"))
	if len(files) == 0 {
		t.Fatal("no kernel was generated")
	}
	var compilers errgroup.Group
	compilers.SetLimit(runtime.GOMAXPROCS(0))
	for _, file := range files {
		for _, arch := range []int{80, 90} {
			compilers.Go(func() error {
				source, err := os.ReadFile(file)
				if err == nil {
					_, err = nvrtc.Compile(string(source), arch)
				}
				return err
			})
		}
	}
	if err := compilers.Wait(); err != nil {
		t.Fatal(err)
	}
}
