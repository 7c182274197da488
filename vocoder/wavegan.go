package vocoder

import (
	"errors"
	"math"
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/nn"
)

type waveGANParams struct {
	UpsampleFactors []int `json:"upsample_factors"`
	NumResBlocks    int   `json:"num_res_blocks"`
	waveNetParams
}

func defaultWaveGAN() *waveGANParams {
	return &waveGANParams{[]int{4, 4, 4, 4}, 30, defaultWaveNet}
}

func (p *waveGANParams) check() error {
	return errors.Join(
		listWithin(generatorKey+".upsample_factors", p.UpsampleFactors, maxStages, 1, maxFactor),
		p.checkBlocks(generatorKey, "num_res_blocks", p.NumResBlocks))
}

// spread is how far the upsampling looks to either side, in frames.
func (p *waveGANParams) spread() (frames float64) {
	rate := 1.0
	for _, factor := range p.UpsampleFactors {
		frames += 1 / rate
		rate *= float64(factor)
	}
	return frames
}

func (p *waveGANParams) geometry() geometry {
	g := geometry{factors: p.UpsampleFactors, bands: 1, padding: 2, minFrames: 1}
	dilations := p.Stacks * (1<<(p.NumResBlocks/p.Stacks) - 1)
	g.reach = math.Ceil(p.spread()) + float64(dilations)/float64(g.hop())
	return g
}

// waveGAN is Parallel WaveGAN's generator (Yamamoto et al., 2020): a WaveNet that shapes noise.
type waveGAN struct {
	MelIn   *nn.Conv1D  `param:"upsample_net.conv_in"`
	Stages  []upsampler `param:"upsample_net.upsample.up_layers,from=1,step=2"`
	NoiseIn *nn.Conv1D  `param:"first_conv"`
	WaveNet waveNet     `param:""`
	spread  int         // frames to either side that the upsampling mixes
}

func (p *waveGANParams) build(b *builder, mels int) network {
	w := &waveGAN{
		MelIn:   b.kaiming(mels, mels, 1, 1).WithoutBias(),
		NoiseIn: b.kaiming(1, p.ResChannels, 1, 1),
		WaveNet: p.newWaveNet(b.kaiming, p.NumResBlocks, mels),
		spread:  int(math.Ceil(p.spread())),
	}
	for _, factor := range p.UpsampleFactors {
		// The filter starts as a moving average, as in the paper's code, so that the mel comes through.
		width := 2*factor + 1
		w.Stages = append(w.Stages, upsampler{nn.WeightNorm(nn.Constant(1/float64(width)), 1, 1, 1, width), factor})
	}
	return w
}

func (w *waveGAN) Forward(mel, noise graph.Value) graph.Value {
	x := w.WaveNet.skips(w.NoiseIn.Forward(noise), w.conditioner(w.MelIn.Forward(mel)))
	return exactly(w.WaveNet.Output, w.WaveNet.Hidden.Forward(x.ReLU()).ReLU())
}

// conditioner returns a function that applies a 1x1 layer to the upsampled mel, and adds a bias.
// The upsampling treats all channels alike, so the layer can run first, at the frame rate; each
// sample is then a weighted sum of a few frames, which is far less work than the layer.
func (w *waveGAN) conditioner(mel graph.Value) conditioner {
	g, batch, frames := mel.Graph(), mel.Dim(0), mel.Dim(1)
	// The terms of the sum are the frames, the bias, and zeros up to a width that tensor cores take.
	span := 2*w.spread + 1
	terms := (span + 8) / 8 * 8
	// Channel k of the comb marks every span-th frame from k. A sample sees one such frame
	// at most, so upsampling the comb gives that frame's weight, at the edges too.
	comb, nearest := make([]float32, frames*terms), slices.Repeat([]float32{-1}, batch*frames*terms)
	for row := range batch * frames {
		frame := row % frames
		comb[frame*terms+frame%span] = 1
		for k := range span {
			marked := frame + (k-frame%span+span+w.spread)%span - w.spread
			nearest[row*terms+k] = float32(row - frame + min(max(marked, 0), frames-1))
		}
	}
	weights, isBias := g.Const(comb, 1, frames, terms), g.Scalar(1).Reshape(1).Pad(0, span, terms-span-1)
	for _, stage := range w.Stages {
		weights = stage.Forward(weights)
	}
	weights = weights.Add(isBias).Broadcast(batch, weights.Dim(1), terms).Reshape(batch*frames, -1, terms)
	neighbours := graph.Gather(mel.Reshape(batch*frames, -1), g.Const(nearest, batch, frames*terms))
	return func(aux *nn.Conv1D, bias graph.Value) graph.Value {
		projected := aux.Forward(neighbours).Reshape(batch*frames, terms, -1)
		defer g.Scope(projected.Path)()
		return graph.MatMul(weights, graph.Select(isBias.Unsqueeze(1), bias, projected)).Reshape(batch, -1, projected.Dim(2))
	}
}

// upsampler repeats each position factor times, and smooths every channel with one filter.
type upsampler struct {
	Filter nn.Weight `param:""` // [1, 1, 1, 2*factor+1]
	factor int
}

// Forward never builds the repeats. The filter covers three positions of x, so it
// comes to three taps for each phase of the output.
func (u upsampler) Forward(x graph.Value) graph.Value {
	g := x.Graph()
	filter := u.Filter.Value(g)
	defer g.Scope(filter.Path)()
	width := filter.Dim(-1)
	covers := make([]float32, 3*u.factor*width)
	for phase := range u.factor {
		for j := range width {
			tap := (phase + j) / u.factor
			covers[(tap*u.factor+phase)*width+j] = 1
		}
	}
	taps := g.Const(covers, 3, u.factor, width).Mul(filter.Reshape(width)).Sum(2).Split(0, 3)
	padded := x.Pad(1, 1, 1).Unsqueeze(2)
	var y graph.Value
	for i, tap := range taps {
		y = graph.Total(y, padded.Slice(1, i, i+x.Dim(1)).Mul(tap))
	}
	return y.Reshape(x.Dim(0), -1, x.Dim(2))
}
