package cuda

import (
	"cmp"

	"github.com/syrinx-tts/syrinx/internal/backend/cuda/kernel"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/nv"
	"github.com/syrinx-tts/syrinx/internal/compile"
)

// stft puts cuFFT after the kernel that cuts frames, or before those that overlap them.
func (r *router) stft(s *compile.STFT) ([]compile.Step, error) {
	signal, spectrum := s.In, s.Out
	if s.Adjoint {
		signal, spectrum = spectrum, signal
	}
	batch, count, size := spectrum.Shape[0], spectrum.Shape[1], s.Window.Shape[0]
	frames := scratch(batch, count, size)
	if s.Adjoint {
		transform, err := r.transform(s, fftProblem{size, batch * count, nv.FFTComplexToReal}, frames, spectrum)
		overlapAdd := kernel.OverlapAdd(s.Origin, signal, frames, s.Window, s.Hop)
		return append(transform, asSteps(overlapAdd)...), err
	}
	window := s.Window
	window.Shape, window.Strides = frames.Shape, []int{0, 0, 1}
	signal.Shape, signal.Strides = frames.Shape, []int{signal.Shape[1], s.Hop, 1}
	cut := kernel.SumOfProducts(s.Origin, signal, window, frames)
	transform, err := r.transform(s, fftProblem{size, batch * count, nv.FFTRealToComplex}, spectrum, frames)
	return append([]compile.Step{cut}, transform...), err
}

type fft struct {
	*nv.FFT
	plans map[fftProblem]fftPlan
}

type fftProblem struct {
	size, batch int
	kind        int32
}

type fftPlan struct {
	handle    int32
	workspace uint64
}

// transform may overwrite its input.
func (r *router) transform(stft *compile.STFT, p fftProblem, out, in compile.View) ([]compile.Step, error) {
	plan, err := r.fftPlan(p)
	if err != nil {
		return nil, err
	}
	lib, execute := r.fft, r.fft.RealToComplex
	if p.kind == nv.FFTComplexToReal {
		execute = lib.ComplexToReal
	}
	return r.library(&call{
		Origin: stft.Origin, library: "cuFFT", computes: stft, in: []compile.View{in}, out: out,
		run: func(s nv.Stream, at []nv.Ptr, _ bool) error {
			if err := cmp.Or(lib.SetStream(plan.handle, s), lib.SetWorkArea(plan.handle, at[2])); err != nil {
				return err
			}
			return execute(plan.handle, at[0], at[1])
		},
	}, int(plan.workspace))
}

func (d *Device) fftPlan(p fftProblem) (fftPlan, error) {
	if d.fft == nil {
		lib, err := nv.LoadFFT(d.driverMajor)
		if err != nil {
			return fftPlan{}, err
		}
		d.fft = &fft{lib, map[fftProblem]fftPlan{}}
	}
	plan, known := d.fft.plans[p]
	if known {
		return plan, nil
	}
	if err := d.fft.Create(&plan.handle); err != nil {
		return plan, err
	}
	d.atClose(func() error { return d.fft.Destroy(plan.handle) })
	err := cmp.Or(
		d.fft.SetAutoAllocation(plan.handle, 0),
		d.fft.MakePlan(plan.handle, int32(p.size), p.kind, int32(p.batch), &plan.workspace),
	)
	if err == nil {
		d.fft.plans[p] = plan
	}
	return plan, err
}
