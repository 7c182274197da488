package profile_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/backendtest"
	"github.com/syrinx-tts/syrinx/internal/backend/cpu"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda"
	"github.com/syrinx-tts/syrinx/internal/profile"
)

func TestReport(t *testing.T) {
	var report profile.Report
	for range 2 {
		timings := []profile.Timing{
			{Path: "a", Kind: "conv", Shape: "[1]", Calls: 2, Time: 30 * time.Millisecond, FLOP: 5e6, Bytes: 1e3},
			{Path: "a", Kind: "map", Shape: "[2]", Calls: 1, Time: 20 * time.Millisecond, FLOP: 1e3, Bytes: 2e6},
		}
		for i := range 50 {
			timings = append(timings, profile.Timing{Path: fmt.Sprint("b.", i), Kind: "pack", Calls: 1, Time: time.Millisecond})
		}
		report.Add(timings)
	}
	got := strings.Join(strings.Fields(report.Format(profile.Roofline{FLOP: 1e9, Bytes: 2e9})), " ")
	for _, want := range []string{
		"mean of 2 steps", "1 GFLOP/s or 2 GB/s",
		"op 100.000 100.0% 53 11.000 9.1 all 50.000 50.0% 50 0.000 - pack 30.000 30.0% 2 10.000 3.0 conv ",
		"20.000 20.0% 1 1.000 20.0 map [2] ",
		"all 50.000 50.0% 3 11.000 4.5 a ",
		"21.000 21.0% 21 0.000 - 21 others",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("the report lacks %q:\n%s", want, got)
		}
	}
}

func TestDevices(t *testing.T) {
	t.Run("cpu", func(t *testing.T) {
		device := cpu.New(cpu.Options{})
		defer device.Close()
		checkDevice(t, device)
	})
	backendtest.OnGPU(t, cuda.FP32, checkDevice)
}

func checkDevice(t *testing.T, device graph.Device) {
	checkLoop(t, device.(profile.Device))
	roof, err := profile.Measure(device.(profile.Device))
	if t.Logf("%+v", roof); err != nil || !(roof.FLOP > 0 && roof.Bytes > 0) || math.IsInf(roof.FLOP+roof.Bytes, 0) {
		t.Errorf("the roofline is %+v (%v)", roof, err)
	}
}

// checkLoop profiles some runs and not others, so that a GPU launches, captures and replays both ways.
func checkLoop(t *testing.T, d profile.Device) {
	const steps, rows, width = 5, 8, 16
	g := graph.New()
	leave := g.Scope("cell")
	loop := g.Scan(steps)
	h := loop.Carry(g.Input("h", rows, width))
	loop.Next(h, graph.MatMul(h, g.Input("w", width, width)).Tanh())
	leave()
	program, err := d.Compile(g, loop.Final(h))
	if err != nil {
		t.Fatal(err)
	}
	for _, profiled := range []bool{true, false, true, true, false} {
		if profiled {
			d.StartProfile()
		}
		if _, err := program.Run(map[string][]float32{"h": make([]float32, rows*width), "w": make([]float32, width*width)}); err != nil {
			t.Fatal(err)
		}
		timings := d.StopProfile()
		found := slices.ContainsFunc(timings, func(t profile.Timing) bool {
			flop := int64(2 * rows * width * width)
			if t.Kind == "merged" { // with the tanh
				flop += rows * width
			}
			return strings.Contains(t.Kind+t.Shape, "matmul") && t.Path == "cell" && t.Calls == steps && t.Time > 0 &&
				t.FLOP == flop && t.Bytes == 4*(2*rows+width)*width
		})
		if found != profiled {
			t.Errorf("with profiling %t, the timings are %+v", profiled, timings)
		}
	}
}
