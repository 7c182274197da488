package vocoder

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/backendtest"
	"github.com/syrinx-tts/syrinx/internal/backend/cpu"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda"
	"github.com/syrinx-tts/syrinx/nn"
)

// Small generators that are just wide enough for bfloat16, with a hop of 16.
var halvedGenerators = map[string]string{
	"parallel_wavegan": `{"upsample_factors": [4, 4], "num_res_blocks": 2, "stacks": 1, "res_channels": 16, "gate_channels": 32, "skip_channels": 16}`,
	"multiband_melgan": `{"upsample_factors": [4], "num_res_blocks": 1, "base_channels": 32}`,
}

func relativeError(got, want []float32) float64 {
	var missed, all float64
	for i, x := range want {
		missed, all = missed+float64((got[i]-x)*(got[i]-x)), all+float64(x*x)
	}
	return math.Sqrt(missed / all)
}

// The loss is the audio's energy. A spectral one cannot judge a device: its gradient divides by the magnitude of
// nearly empty bins, so that merely rounding a float32 network's audio to bfloat16 changes most of it.
func TestGeneratorsInBF16StayNearFloat32(t *testing.T) {
	full := cpu.New(cpu.Options{Threads: 1})
	defer full.Close()
	backendtest.OnGPU(t, cuda.BF16, func(t *testing.T, device graph.Device) {
		for model, params := range halvedGenerators {
			m := newModel(t, fmt.Sprintf(`{"model": %q, "audio": {"num_mels": 8, "hop_length": 16}, "generator_model_params": %s}`, model, params))
			g := graph.New()
			sound, _ := m.generator.Forward(g.Input("mel", 2, 16, 8), g.Input("noise", 2, 256, 1))
			grads := nn.Gradients(sound.Square().SumAll(), m.phases[1].Optimizer.Params)
			values := append([]graph.Value{sound}, slices.DeleteFunc(grads, func(x graph.Value) bool { return x == nil })...)
			feed := map[string][]float32{"mel": randomTensor(1, 2, 16, 8).Data, "noise": randomTensor(1, 2, 256).Data}
			got, want := run(t, device, feed, values...), run(t, full, feed, values...)
			inSound, inGradient := relativeError(got[0], want[0]), relativeError(slices.Concat(got[1:]...), slices.Concat(want[1:]...))
			if !(1e-5 < inSound && inSound < 0.015 && inGradient < 0.015) {
				t.Errorf("%s: the audio is off by %.2g and the gradient by %.2g; want some rounding, below 0.015", model, inSound, inGradient)
			}
		}
	})
}
