package vocoder

import (
	"errors"
	"fmt"
	"math"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/nn"
)

// waveNetParams are the settings that Parallel WaveGAN's generator and its residual discriminator share.
type waveNetParams struct {
	Stacks       int `json:"stacks"`
	ResChannels  int `json:"res_channels"`
	GateChannels int `json:"gate_channels"`
	SkipChannels int `json:"skip_channels"`
}

var defaultWaveNet = waveNetParams{Stacks: 3, ResChannels: 64, GateChannels: 128, SkipChannels: 64}

// maxCycle is the most blocks in a stack, over which the dilation doubles.
const maxCycle = 16

// checkBlocks checks the settings under key for the number of blocks under its countKey.
func (p waveNetParams) checkBlocks(key, countKey string, blocks int) error {
	err := errors.Join(
		within(key+"."+countKey, blocks, 1, maxLayers),
		within(key+".stacks", p.Stacks, 1, maxLayers),
		within(key+".res_channels", p.ResChannels, 1, maxChannels),
		within(key+".gate_channels", p.GateChannels, 2, maxChannels),
		within(key+".skip_channels", p.SkipChannels, 1, maxChannels))
	switch {
	case err != nil:
		return err
	case p.GateChannels%2 != 0:
		return fmt.Errorf("%s.gate_channels is %d; it must be even", key, p.GateChannels)
	case blocks%p.Stacks != 0 || blocks/p.Stacks > maxCycle:
		return fmt.Errorf("%s.stacks is %d; it must divide %s, which is %d, into stacks of at most %d blocks",
			key, p.Stacks, countKey, blocks, maxCycle)
	}
	return nil
}

// waveNet is a non-causal WaveNet: gated, dilated blocks, whose skip outputs give one channel.
type waveNet struct {
	Blocks []gatedBlock `param:"conv_layers"`
	Hidden *nn.Conv1D   `param:"last_conv_layers.1"`
	Output *nn.Conv1D   `param:"last_conv_layers.3"`
}

type gatedBlock struct {
	Dilated *nn.Conv1D `param:"conv"`
	Aux     *nn.Conv1D `param:"conv1x1_aux"` // nil without a mel
	// Nothing reads the last block's Out, so it never has a gradient. Checkpoints hold it all the same.
	Out  *nn.Conv1D `param:"conv1x1_out"`
	Skip *nn.Conv1D `param:"conv1x1_skip"`
}

// newWaveNet returns a network conditioned on so many mel bands, or on nothing if they are 0.
func (p waveNetParams) newWaveNet(layer func(in, out, kernel, dilation int) *nn.Conv1D, blocks, mels int) waveNet {
	w := waveNet{Hidden: layer(p.SkipChannels, p.SkipChannels, 1, 1), Output: layer(p.SkipChannels, 1, 1, 1)}
	for n := range blocks {
		block := gatedBlock{
			Dilated: layer(p.ResChannels, p.GateChannels, 3, 1<<(n%(blocks/p.Stacks))),
			Out:     layer(p.GateChannels/2, p.ResChannels, 1, 1),
			Skip:    layer(p.GateChannels/2, p.SkipChannels, 1, 1),
		}
		if mels > 0 {
			block.Aux = layer(mels, p.GateChannels, 1, 1).WithoutBias()
		}
		w.Blocks = append(w.Blocks, block)
	}
	return w
}

// Published weights were trained with this scale on each residual, where the paper has √0.5.
const residualScale = 0.25

// A conditioner gives what a block's Aux layer adds to each sample, plus a bias.
type conditioner func(aux *nn.Conv1D, bias graph.Value) graph.Value

// gate returns the input of the block's gated activation. Condition may be nil.
func (b gatedBlock) gate(x graph.Value, condition conditioner) graph.Value {
	if condition == nil {
		return b.Dilated.Forward(x)
	}
	// In the conditioner, the bias and its gradient take no pass over the samples.
	dilated := *b.Dilated
	return dilated.WithoutBias().Forward(x).Add(condition(b.Aux, b.Dilated.Bias.Value(x.Graph())))
}

// skips returns the scaled sum of the blocks' skip outputs.
func (w *waveNet) skips(x graph.Value, condition conditioner) graph.Value {
	var sum graph.Value
	for _, block := range w.Blocks {
		halves := block.gate(x, condition).Split(2, 2)
		z := halves[0].Tanh().Mul(halves[1].Sigmoid())
		sum = graph.Total(sum, block.Skip.Forward(z))
		x = block.Out.Forward(z).Add(x).Scale(residualScale)
	}
	return sum.Scale(1 / math.Sqrt(float64(len(w.Blocks))))
}
