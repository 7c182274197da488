package vocoder

import (
	"errors"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/nn"
)

const waveGANSlope = 0.2

type dilatedParams struct {
	NumLayers    int `json:"num_layers"`
	ConvChannels int `json:"conv_channels"`
}

func defaultDilated() *dilatedParams { return &dilatedParams{NumLayers: 10, ConvChannels: 64} }

func (p *dilatedParams) check() error {
	return errors.Join(
		within(discriminatorKey+".num_layers", p.NumLayers, 2, maxLayers),
		within(discriminatorKey+".conv_channels", p.ConvChannels, 1, maxChannels))
}

// dilated is Parallel WaveGAN's discriminator. It scores every sample.
type dilated struct {
	Layers []*nn.Conv1D `param:"conv_layers,step=2"`
}

func (p *dilatedParams) build(b *builder) discriminator {
	d := &dilated{Layers: []*nn.Conv1D{b.same(1, p.ConvChannels, 3, 1)}}
	for i := 1; i < p.NumLayers-1; i++ {
		d.Layers = append(d.Layers, b.same(p.ConvChannels, p.ConvChannels, 3, i))
	}
	d.Layers = append(d.Layers, b.same(p.ConvChannels, 1, 3, 1))
	return d
}

func (d *dilated) Forward(audio graph.Value) []verdict {
	last := len(d.Layers) - 1
	return []verdict{judge(audio, waveGANSlope, d.Layers[:last], d.Layers[last])}
}

type residualParams struct {
	NumLayers int `json:"num_layers"`
	waveNetParams
}

func defaultResidual() *residualParams { return &residualParams{30, defaultWaveNet} }

func (p *residualParams) check() error {
	return p.checkBlocks(discriminatorKey, "num_layers", p.NumLayers)
}

// residual is a discriminator built like Parallel WaveGAN's generator, without the mel.
type residual struct {
	In      *nn.Conv1D `param:"first_conv.0"`
	WaveNet waveNet    `param:""`
}

func (p *residualParams) build(b *builder) discriminator {
	return &residual{b.same(1, p.ResChannels, 1, 1), p.newWaveNet(b.same, p.NumLayers, 0)}
}

func (d *residual) Forward(audio graph.Value) []verdict {
	skips := d.WaveNet.skips(d.In.Forward(audio).LeakyReLU(waveGANSlope), nil).LeakyReLU(waveGANSlope)
	hidden := d.WaveNet.Hidden.Forward(skips).LeakyReLU(waveGANSlope)
	return []verdict{{skips, hidden, d.WaveNet.Output.Forward(hidden)}}
}
