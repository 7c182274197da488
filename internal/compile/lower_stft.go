package compile

import (
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
)

// stft returns the last step of a transform or its adjoint. Under Options.RealFFT, Maps stand between the
// graph's spectrum and the step's, and fuse with those that use or make it.
func (l *lowering) stft(n graph.Value, out View) Step {
	in, window := n.In[0], n.In[1]
	s := &STFT{Origin: originOf(n), Adjoint: n.Op == graph.OpSTFTAdjoint, Hop: n.Attr.(int), Window: l.dense(window, window.Shape...), Out: out}
	if l.RealFFT && s.Adjoint {
		s.In = l.weighted(n, in, window.Dim(0))
		return s
	}
	if s.In = l.dense(in, in.Shape...); !l.RealFFT {
		return s
	}
	s.Out = fresh(n)
	l.emit(n, s)
	from := paired(s.Out)
	to, _ := out.Reshaped(from.Shape...)
	return Copy(s.Origin, to, from)
}

// paired views a spectrum of pairs as [batch, frames, real or imaginary, bins].
func paired(spectrum View) View {
	pairs, _ := spectrum.Reshaped(spectrum.Shape[0], spectrum.Shape[1], spectrum.Shape[2]/2, 2)
	return pairs.Transposed(0, 1, 3, 2)
}

// weighted returns the pairs whose inverse real transform is the adjoint of a spectrum. That transform
// counts twice each bin that has a mirror image, and needs the others to be real.
func (l *lowering) weighted(n, spectrum graph.Value, size int) View {
	pairs := Whole(&Buffer{Size: spectrum.Shape.Size(), Exact: true}, spectrum.Shape...)
	for i, half := range l.halves(spectrum) {
		bins := half.Shape[2]
		weights := &Buffer{Kind: Constant, Size: bins, Data: slices.Repeat([]float32{0.5}, bins), Fixed: true, Exact: true}
		if weights.Data[0] = float32(1 - i); size%2 == 0 {
			weights.Data[bins-1] = weights.Data[0]
		}
		to, _ := paired(pairs).Sliced(2, i, 1).Reshaped(half.Shape...)
		l.emit(n, apply(originOf(n), graph.FnMul, to, half, Whole(weights, bins).broadcast(half.Shape)))
	}
	return pairs
}

// halves returns a spectrum's real and imaginary parts, from before they were joined if they were.
func (l *lowering) halves(spectrum graph.Value) [2]View {
	bins := spectrum.Dim(2) / 2
	if parts := spectrum.In; spectrum.Op == graph.OpConcat && len(parts) == 2 && parts[0].Dim(2) == bins {
		return [2]View{l.views[parts[0]], l.views[parts[1]]}
	}
	return [2]View{l.views[spectrum].Sliced(2, 0, bins), l.views[spectrum].Sliced(2, bins, bins)}
}
