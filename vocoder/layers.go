package vocoder

import (
	"fmt"
	"math"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/nn"
)

// Limits on one network, well above real use: the largest published one has 71 million weights.
const (
	maxWeights  = 300_000_000
	maxChannels = 4096
	maxKernel   = 255
	maxFactor   = 64
	maxStages   = 8 // of upsampling or downsampling
	maxLayers   = 128
)

// within checks a key's range.
func within(key string, value, low, high int) error {
	if value < low || value > high {
		return fmt.Errorf("%s is %d; it must be from %d to %d", key, value, low, high)
	}
	return nil
}

// listWithin checks a list of 1 to most values.
func listWithin(key string, values []int, most, low, high int) error {
	if len(values) < 1 || len(values) > most {
		return fmt.Errorf("%s has %d values; it needs from 1 to %d", key, len(values), most)
	}
	for i, value := range values {
		if err := within(fmt.Sprintf("%s[%d]", key, i), value, low, high); err != nil {
			return err
		}
	}
	return nil
}

// sameLength checks a list that goes with another.
func sameLength(key string, length int, otherKey string, other int) error {
	if length != other {
		return fmt.Errorf("%s has %d values but %s has %d; give one for each", key, length, otherKey, other)
	}
	return nil
}

// builder makes a network's layers, and stops allocating once they are past maxWeights.
type builder struct {
	weights  int
	spectral []*nn.Spectral // those of the weights that need a power iteration
}

func (b *builder) check(key string) error {
	if b.weights > maxWeights {
		return fmt.Errorf("%s ask for %d million weights; the limit is %d million, so use fewer channels or layers",
			key, b.weights/1e6, maxWeights/1_000_000)
	}
	return nil
}

// counted is norm, with each weight entered in the builder's books.
func (b *builder) counted(norm nn.Norm) nn.Norm {
	return func(init nn.Initializer, shape ...int) nn.Weight {
		if b.weights += graph.Shape(shape).Size(); b.weights > maxWeights {
			return nil
		}
		weight := norm(init, shape...)
		if spectral, ok := weight.(*nn.Spectral); ok {
			b.spectral = append(b.spectral, spectral)
		}
		return weight
	}
}

func (b *builder) conv(in, out, kernel int, spec graph.ConvSpec, norm nn.Norm) *nn.Conv1D {
	return nn.NewConv1D(in, out, kernel, spec, b.counted(norm))
}

// same returns a weight-normalised convolution that pads with zeros to keep the length.
func (b *builder) same(in, out, kernel, dilation int) *nn.Conv1D {
	return b.conv(in, out, kernel, nn.Same(kernel, dilation), nn.WeightNorm)
}

// kaiming is same with Kaiming's initial values, from which Parallel WaveGAN learns
// sooner than from PyTorch's. A layer that makes the waveform starts at the level of speech.
func (b *builder) kaiming(in, out, kernel, dilation int) *nn.Conv1D {
	const speechLevel = 0.03
	deviation := math.Sqrt(2 / float64(in*kernel))
	if out == 1 {
		deviation *= speechLevel
	}
	layer := b.conv(in, out, kernel, nn.Same(kernel, dilation), func(_ nn.Initializer, shape ...int) nn.Weight {
		return nn.WeightNorm(nn.Normal(deviation), shape...)
	})
	layer.Bias.Init = nn.Constant(0)
	return layer
}

// unpadded is same without the padding. See reflected.
func (b *builder) unpadded(in, out, kernel, dilation int) *nn.Conv1D {
	return b.conv(in, out, kernel, graph.ConvSpec{Dilation: dilation}, nn.WeightNorm)
}

// up returns a transposed convolution that halves the width.
func (b *builder) up(in, kernel int, spec graph.ConvSpec) *nn.Conv1D {
	return nn.NewConvTranspose1D(in, in/2, kernel, spec, b.counted(nn.WeightNorm))
}

// halvable checks a width that each stage of upsampling halves.
func halvable(key string, channels int, factors []int) error {
	return within(key, channels, 1<<min(len(factors), maxStages), maxChannels)
}

// reflected extends x [batch, time, channels] with its mirror image on both sides.
func reflected(x graph.Value, by int) graph.Value { return x.PadReflect(1, by, by) }

// exactly applies a layer that writes a waveform, which bfloat16 would make noisy.
func exactly(layer *nn.Conv1D, x graph.Value) graph.Value {
	defer x.Graph().Exact()()
	return layer.Forward(x)
}

// waveform applies a generator's last layer, and limits the result to ±1.
func waveform(layer *nn.Conv1D, x graph.Value) graph.Value {
	defer x.Graph().Exact()()
	return layer.Forward(x).Tanh()
}

// judge runs audio through a discriminator's hidden layers and its scoring layer.
func judge(audio graph.Value, slope float64, hidden []*nn.Conv1D, score *nn.Conv1D) verdict {
	var maps verdict
	x := audio // of one channel, which no device rounds
	for _, layer := range hidden {
		x = layer.Forward(x).LeakyReLU(slope)
		maps = append(maps, x)
	}
	return append(maps, score.Forward(x))
}

// pooled averages audio [batch, samples, 1] over four samples at every second one. Padding counts as zeros.
func pooled(audio graph.Value, padding int) graph.Value {
	g := audio.Graph()
	defer g.Exact()()
	box := g.Const([]float32{0.25, 0.25, 0.25, 0.25}, 1, 1, 4)
	return graph.Conv1D(audio, box, nil, graph.ConvSpec{Stride: 2, Padding: padding})
}
