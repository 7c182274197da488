package audio

import (
	"math"
	"sync"

	"github.com/syrinx-tts/syrinx/internal/ints"
)

// The resampling filter is a Kaiser-windowed sinc. It is flat to 91% of the
// lower Nyquist frequency and rejects everything above that frequency by 80 dB.
const (
	sincHalfWidth = 64 // in samples at the lower rate
	sincCutoff    = 0.957
	kaiserBeta    = 8.4
	maxPhases     = 1024 // per sample at the lower rate
)

// A polyphase filter holds one row of taps for each fractional position between
// two input samples, and a last row for position 1.
type polyphase struct {
	phases, taps int
	rows         []float32
}

var polyphases sync.Map // [2]int{up, down} to *polyphase

// Resample converts between two rates, keeping pitch and duration. It returns
// samples itself if the rates are equal.
func Resample(samples []float32, from, to int) []float32 {
	if from == to {
		return samples
	}
	common := ints.GCD(from, to)
	up, down := to/common, from/common
	cached, ok := polyphases.Load([2]int{up, down})
	if !ok {
		cached, _ = polyphases.LoadOrStore([2]int{up, down}, newPolyphase(up, down))
	}
	return cached.(*polyphase).apply(samples, up, down)
}

// apply computes four outputs at a time. Being up apart, they share their taps.
func (p *polyphase) apply(samples []float32, up, down int) []float32 {
	groups := (len(samples) + 4*down - 1) / (4 * down)
	padded, out := make([]float32, groups*4*down+p.taps), make([]float32, groups*4*up)
	copy(padded[p.taps/2-1:], samples)
	for group := range groups {
		for i := range up {
			window, position := padded[group*4*down+i*down/up:], i*down%up*p.phases
			row := p.rows[position/up*p.taps:]
			sums := dot4(row[:p.taps], window, down)
			if between := position % up; between != 0 { // only for rates with no small ratio
				for j, next := range dot4(row[p.taps:][:p.taps], window, down) {
					sums[j] += (next - sums[j]) * float32(between) / float32(up)
				}
			}
			for j, sum := range sums {
				out[(group*4+j)*up+i] = sum
			}
		}
	}
	return out[:ints.CeilDiv(len(samples)*up, down)]
}

func newPolyphase(up, down int) *polyphase {
	shrink := min(1, float64(up)/float64(down))
	half := int(math.Ceil(sincHalfWidth / shrink))
	p := &polyphase{phases: min(up, int(math.Ceil(maxPhases*shrink))), taps: 2 * half}
	for phase := range p.phases + 1 {
		for tap := range p.taps {
			distance := float64(tap-half+1) - float64(phase)/float64(p.phases)
			p.rows = append(p.rows, float32(shrink*windowedSinc(distance*shrink)))
		}
	}
	return p
}

func windowedSinc(t float64) float64 {
	edge := t / sincHalfWidth
	switch {
	case t == 0:
		return sincCutoff
	case math.Abs(edge) >= 1:
		return 0
	}
	return Kaiser(edge, kaiserBeta) * math.Sin(math.Pi*sincCutoff*t) / (math.Pi * t)
}

// Kaiser returns the Kaiser window of shape beta at x, which runs from -1 to 1.
func Kaiser(x, beta float64) float64 { return besselI0(beta*math.Sqrt(1-x*x)) / besselI0(beta) }

func besselI0(x float64) float64 {
	sum := 1.0
	for k, term := 1.0, 1.0; term > 1e-12*sum; k++ {
		term *= x * x / (4 * k * k)
		sum += term
	}
	return sum
}

// dot4 multiplies taps by the four stretches of x that start stride apart.
func dot4(taps, x []float32, stride int) [4]float32 {
	n := len(taps)
	x0, x1, x2, x3 := x[:n], x[stride:][:n], x[2*stride:][:n], x[3*stride:][:n]
	var s0, s1, s2, s3 float32
	for i := 1; i < n; i += 2 { // there is an even number of taps
		a, b := taps[i-1], taps[i]
		s0 += a*x0[i-1] + b*x0[i]
		s1 += a*x1[i-1] + b*x1[i]
		s2 += a*x2[i-1] + b*x2[i]
		s3 += a*x3[i-1] + b*x3[i]
	}
	return [4]float32{s0, s1, s2, s3}
}
