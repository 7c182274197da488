package cuda

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/conformance"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/fakegpu"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error is %v, want one with %q", err, part)
		}
	}
}

func TestDevicesFollowTheVisibleList(t *testing.T) {
	fakegpu.Install(t, 3)
	check := func(want ...int) {
		t.Helper()
		infos, err := Devices()
		must(t, err)
		if !slices.EqualFunc(infos, want, func(info Info, gpu int) bool {
			return info.UUID == fakegpu.UUID(gpu) && info.Major == 9 && info.Memory == 16<<30 && strings.HasPrefix(info.Name, "Emulated")
		}) {
			t.Errorf("CUDA_VISIBLE_DEVICES=%q shows %#v, want GPUs %v", os.Getenv("CUDA_VISIBLE_DEVICES"), infos, want)
		}
	}
	check(0, 1, 2)
	for visible, want := range map[string][]int{"2,0": {2, 0}, "": nil, "-1": nil, "1,7,2": {1}, fakegpu.UUID(1)[:8]: {1}} {
		t.Setenv("CUDA_VISIBLE_DEVICES", visible)
		check(want...)
	}
	t.Setenv("CUDA_VISIBLE_DEVICES", "1,1")
	_, err := Devices()
	wantError(t, err, `"1,1"`, "once")
}

// pretendPresent makes the machine seem to have a GPU's device node, or none.
func pretendPresent(t *testing.T, present bool) {
	old := deviceNodes
	t.Cleanup(func() { deviceNodes = old })
	if deviceNodes = filepath.Join(t.TempDir(), "nvidia0"); present {
		must(t, os.WriteFile(deviceNodes, nil, 0o600))
	}
}

func TestUnusableGPUIsNotTakenForNone(t *testing.T) {
	fakegpu.Install(t, 0)
	pretendPresent(t, false)
	if infos, err := Devices(); len(infos) > 0 || err != nil {
		t.Errorf("a machine without a GPU has %v, %v", infos, err)
	}
	pretendPresent(t, true)
	_, err := Devices()
	wantError(t, err, "has an NVIDIA GPU", "cuInit", "--device cpu")
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	if infos, err := Devices(); len(infos) > 0 || err != nil {
		t.Errorf("a hidden GPU gives %v, %v", infos, err)
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	fakegpu.Install(t, 2)
	_, err := New(Options{Precision: "fp8"})
	wantError(t, err, `"fp8"`, `"bf16"`)
	_, err = New(Options{Index: 2})
	wantError(t, err, "GPU 2", "shows 2")
	t.Setenv(fakegpu.Capability, "75")
	_, err = New(Options{})
	wantError(t, err, "7.5", "8.0")
	t.Setenv(debugVariable, "serial,fast")
	_, err = New(Options{})
	wantError(t, err, debugVariable, `"fast"`)
}

// doubling returns a graph that needs about 8 bytes for each element.
func doubling(size int) (*graph.Graph, value) {
	g := graph.New()
	return g, g.Input("x", size).Scale(2)
}

func checkDoubling(t *testing.T, program graph.Program) {
	t.Helper()
	for range 3 {
		results, err := program.Run(map[string][]float32{"x": {1, 2, 3}})
		must(t, err)
		conformance.Compare(t, "doubled", results[0], []float32{2, 4, 6}, 0)
	}
}

func mustCompile(t *testing.T, d *Device, size int) graph.Program {
	t.Helper()
	program, err := d.Compile(doubling(size))
	must(t, err)
	return program
}

func TestGraphsFollowTheArena(t *testing.T) {
	fakegpu.Install(t, 1)
	t.Setenv(fakegpu.Memory, "16777216")
	d := mustOpen(t, BF16)
	small := mustCompile(t, d, 3)
	checkDoubling(t, small)
	mustCompile(t, d, 1<<20)
	checkDoubling(t, small)
	_, err := d.Compile(doubling(1 << 22))
	wantError(t, err, "out of memory", "32 MiB", "smaller batch")
	checkDoubling(t, small)
}

func TestGraphsGiveWayWhenMemoryRunsOut(t *testing.T) {
	fakegpu.Install(t, 1)
	for memory, captured := range map[string]int{"100000": 1, "10000": 0} { // a graph takes 65,536
		t.Setenv(fakegpu.Memory, memory)
		d := mustOpen(t, BF16)
		for _, p := range []graph.Program{mustCompile(t, d, 3), mustCompile(t, d, 3)} {
			checkDoubling(t, p)
			if got := len(p.(*program).replay.graphs); got != captured {
				t.Errorf("in %s bytes there are %d graphs, want %d", memory, got, captured)
			}
		}
		must(t, d.Close())
	}
}

func TestLargeCopiesAreWhole(t *testing.T) {
	for _, size := range []int{0, 1 << 18, 1<<18 + 1, 3<<20 + 5} {
		from, to := make([]float32, size), make([]float32, size)
		for i := range from {
			from[i] = float32(i + 1)
		}
		if copyTogether(to, from); !slices.Equal(to, from) {
			t.Errorf("a copy of %d elements differs", size)
		}
	}
}

func TestCuDNNIsUsedWithoutItsSuggestions(t *testing.T) {
	fakegpu.Install(t, 1)
	t.Setenv(fakegpu.Dry, "1")
	t.Setenv(fakegpu.NoSuggestions, "1")
	for _, p := range precisions {
		d, g := mustOpen(t, p.name), graph.New()
		_, err := d.Compile(g, graph.Conv1D(g.Input("x", 2, 50, 512), g.Input("w", 512, 512, 5), nil, graph.ConvSpec{}))
		must(t, err)
		if plans := slices.Collect(maps.Values(d.dnn.plans)); len(plans) != 1 || !plans[0].found {
			t.Errorf("%s: cuDNN was passed over", p.name)
		}
	}
}

func TestClosedDeviceRefusesWork(t *testing.T) {
	fakegpu.Install(t, 1)
	d := mustOpen(t, BF16)
	program := mustCompile(t, d, 3)
	must(t, d.Close())
	_, err := program.Run(map[string][]float32{"x": {1, 2, 3}})
	wantError(t, err, "closed")
	_, err = d.Compile(doubling(3))
	wantError(t, err, "closed")
	must(t, program.Close())
}

func TestKernelsAreCachedAndDamageIsRepaired(t *testing.T) {
	fakegpu.Install(t, 1)
	sources := t.TempDir()
	t.Setenv(fakegpu.Sources, sources)
	check := func(want int) {
		t.Helper()
		checkDoubling(t, mustCompile(t, mustOpen(t, BF16), 3))
		if compiled, _ := os.ReadDir(sources); len(compiled) != want {
			t.Errorf("%d modules have been compiled, want %d", len(compiled), want)
		}
	}
	check(1)
	check(1)
	files, _ := filepath.Glob(filepath.Join(cacheFolder(), "*"))
	must(t, os.Truncate(files[0], 40))
	check(2)
	check(2)
	t.Setenv("SYRINX_CACHE", files[0]) // not a folder
	check(3)
}

func TestLinearGraphs(t *testing.T) {
	fakegpu.Install(t, 1)
	t.Setenv(debugVariable, "linear")
	checkTwins(t, mustOpen(t, BF16), conformance.BFloat16)
}
