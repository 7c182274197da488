package profile

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/syrinx-tts/syrinx/graph"
)

// Roofline is a device's two peaks, each per second.
type Roofline struct {
	FLOP  float64 // in a large product, at the device's precision
	Bytes float64 // read and written by a large copy
}

// String names the peaks.
func (r Roofline) String() string {
	return fmt.Sprintf("%.0f GFLOP/s or %.4g GB/s, whichever is longer", r.FLOP/1e9, r.Bytes/1e9)
}

// Floor is the least time that a step's calls could take, in seconds.
func (r Roofline) Floor(t Timing) float64 {
	return float64(t.Calls) * max(float64(t.FLOP)/r.FLOP, float64(t.Bytes)/r.Bytes)
}

const (
	trials = 5
	// A run this long is large for its device. That spares a slow one the sizes that it takes to fill a GPU.
	longEnough = 20 * time.Millisecond
)

// Measure finds the peaks by running a product and a copy. Their operands stay on the device until it is closed.
func Measure(d Device) (r Roofline, err error) {
	if r.FLOP, err = peak(d, product, []int{256, 1024, 4096}, func(t Timing) int64 { return t.FLOP }); err != nil {
		return r, err
	}
	r.Bytes, err = peak(d, plainCopy, []int{1 << 20, 1 << 23, 1 << 26}, func(t Timing) int64 { return t.Bytes })
	return r, err
}

func product(g *graph.Graph, size int) graph.Value {
	x := graph.NewVariable("operand", size, size)
	for i := range x.Data {
		x.Data[i] = rand.Float32() - 0.5 // a GPU multiplies zeros faster
	}
	return graph.MatMul(g.Read(x), g.Read(x))
}

func plainCopy(g *graph.Graph, size int) graph.Value {
	return g.Read(graph.NewVariable("source", size))
}

// peak returns the best rate of work at the first of the sizes that is large for the device.
func peak(d Device, build func(*graph.Graph, int) graph.Value, sizes []int, work func(Timing) int64) (rate float64, err error) {
	for _, size := range sizes {
		g := graph.New()
		result := build(g, size)
		g.Assign(graph.NewVariable("result", result.Shape...), result)
		timings, quickest, err := try(d, g)
		if err != nil {
			return 0, err
		}
		rate = 0
		for _, t := range timings {
			rate = max(rate, float64(work(t))*float64(t.Calls)/t.Time.Seconds())
		}
		if quickest >= longEnough {
			break
		}
	}
	return rate, nil
}

// try returns the timings of several runs, and the wall time of the quickest.
func try(d Device, g *graph.Graph) (timings []Timing, quickest time.Duration, err error) {
	program, err := d.Compile(g)
	if err != nil {
		return nil, 0, err
	}
	quickest = time.Hour
	for i := 0; i < trials && err == nil; i++ {
		d.StartProfile()
		start := time.Now()
		_, err = program.Run(nil)
		quickest, timings = min(quickest, time.Since(start)), append(timings, d.StopProfile()...)
	}
	return timings, quickest, errors.Join(err, program.Close())
}
