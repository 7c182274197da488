package vocoder

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/backendtest"
	"github.com/syrinx-tts/syrinx/internal/golden"
	"github.com/syrinx-tts/syrinx/nn"
)

// description is a golden case's JSON.
type description struct {
	Mels                             int `json:"num_mels"`
	Hop                              int `json:"hop_length"`
	Padding                          int `json:"inference_padding"`
	Generator, Discriminator, Losses map[string]any
	NoGradient                       []string `json:"no_gradient"`
}

// config restates the description as a config.
func (d description) config(t *testing.T, model string) string {
	for _, implied := range []string{"in_channels", "out_channels", "aux_channels"} {
		delete(d.Generator, implied)
	}
	if periods, ok := d.Discriminator["mpd"].(map[string]any); ok {
		scales := d.Discriminator["msd"].(map[string]any)
		d.Discriminator = map[string]any{
			"periods": periods["periods"], "period_channels": periods["channels"],
			"scale_channels": scales["channels"], "scale_groups": scales["groups"],
		}
	}
	c := d.Losses
	c["model"], c["seq_len"], c[generatorKey], c[discriminatorKey] = model, 16*d.Hop, d.Generator, d.Discriminator
	c["audio"] = map[string]int{"num_mels": d.Mels, "hop_length": d.Hop}
	return marshal(t, c)
}

func TestGoldenModels(t *testing.T) {
	for _, name := range []string{"parallel_wavegan", "melgan", "fullband_melgan", "multiband_melgan", "hifigan", "hifigan_resblock2"} {
		t.Run(name, func(t *testing.T) {
			backendtest.Each(t, func(t *testing.T, device graph.Device) {
				r := newTrial(t, name)
				var d description
				r.JSON(&d)
				m := newModel(t, d.config(t, strings.TrimSuffix(name, "_resblock2")))
				stored := r.load(m.params)
				audio := take{real: r.input("input/waveform")}
				audio.fake, audio.bands = m.generator.Forward(r.input("input/mel"), r.input("input/noise"))
				r.expectOutputs(m, audio)
				r.expectInference(m.generator, d.Padding)
				unreached := r.expectStep(m, audio, stored)
				if slices.Sort(unreached); !slices.Equal(unreached, d.NoGradient) {
					t.Errorf("no gradient for %v, want %v", unreached, d.NoGradient)
				}
				r.check(device, "output/", "loss/", "grad/")
			})
		})
	}
}

func (r *trial) expectOutputs(m *gan, audio take) {
	r.expect("output/y_hat", audio.fake, golden.Output)
	if bank := m.generator.PQMF; bank != nil {
		r.expect("output/y_hat_sub", audio.bands.T(), golden.Output)
		r.expect("output/y_sub", bank.Analyze(audio.real).T(), golden.Output)
	}
	// PyTorch has the axes after the first in the opposite order.
	torch := func(x graph.Value) graph.Value { return x.Swap(1, -1) }
	fake, real := m.judgeTogether(audio)
	for i := range real {
		r.expect(fmt.Sprint("output/score_fake.", i), torch(fake[i].score()), golden.Output)
		r.expect(fmt.Sprint("output/score_real.", i), torch(real[i].score()), golden.Output)
		for j, x := range real[i] {
			if key := fmt.Sprintf("output/feat_real.%d.%d", i, j); r.Has(key) {
				r.expect(key, torch(x.Slice(0, 0, 1)), golden.Output)
			}
		}
	}
}

func (r *trial) expectInference(g *generator, padding int) {
	if g.padding != padding {
		r.t.Errorf("the inference padding is %d, want %d", g.padding, padding)
	}
	samples, _ := g.Forward(edgesRepeated(r.input("input/inference_mel"), padding), r.input("input/inference_noise"))
	r.expect("output/inference", samples, golden.Output)
}

func edgesRepeated(mel graph.Value, count int) graph.Value {
	frames := mel.Dim(1)
	return graph.Concat(1, mel.Slice(1, 0, 1).Repeat(1, count), mel, mel.Slice(1, frames-1, frames).Repeat(1, count))
}

// expectStep covers both phases, with no update between, and returns the parameters that have no gradient.
func (r *trial) expectStep(m *gan, audio take, stored map[string]string) (unreached []string) {
	var total graph.Value
	for i, phase := range m.phases {
		terms := m.losses(i, r.batch, audio)
		for _, term := range terms {
			r.expect("loss/"+term.Name, term.Value, golden.Output)
		}
		total = terms[0].Value
		for j, grad := range nn.Gradients(total, phase.Optimizer.Params) {
			if name := stored[phase.Optimizer.Params[j].Name]; grad == nil {
				unreached = append(unreached, name)
			} else {
				r.expect("grad/"+name, grad, golden.Gradient)
			}
		}
	}
	r.expect("grad/y_hat", graph.Grad(total, audio.fake)[0], golden.Gradient)
	return unreached
}

func TestGoldenSpectralLosses(t *testing.T) {
	backendtest.Each(t, func(t *testing.T, device graph.Device) {
		r := newTrial(t, "stft_loss")
		c, err := defaults("hifigan")
		must(t, err)
		fake, real := r.input("input/y_hat"), r.input("input/y")
		mel := c.L1Spec.following(c.Audio).loss("", 1, fake, real)
		for i, term := range settle(r.batch, append(c.STFT.losses("", 1, fake, real), mel)) {
			name := []string{"mag", "sc", "l1_spec"}[i]
			r.expect("loss/"+name, term.Value, golden.Output)
			r.expect("grad/y_hat."+name, graph.Grad(term.Value, r.g.Input("input/y_hat", fake.Shape.Size()))[0], golden.STFTGradient)
		}
		for i := range c.STFT.FFTSizes {
			one := Resolutions{c.STFT.FFTSizes[i : i+1], c.STFT.Hops[i : i+1], c.STFT.Windows[i : i+1]}
			terms := settle(r.batch, one.losses("", 1, fake, real))
			r.expect(fmt.Sprint("loss/mag.", i), terms[0].Value, golden.Output)
			r.expect(fmt.Sprint("loss/sc.", i), terms[1].Value, golden.Output)
		}
		r.check(device, "loss/", "grad/")
	})
}

func TestGoldenHinge(t *testing.T) {
	backendtest.Each(t, func(t *testing.T, device graph.Device) {
		r := newTrial(t, "hinge_loss")
		scores := func(key string) []verdict { return []verdict{{r.input(key + ".0")}, {r.input(key + ".1")}} }
		fake, real := scores("input/score_fake"), scores("input/score_real")
		m := &gan{config: &Config{UseHinge: true, HingeWeight: 1}}
		keys := map[string]string{
			"D_loss": "D", "D_hinge_gan_loss": "D", "D_hinge_gan_real_loss": "D_real", "D_hinge_gan_fake_loss": "D_fake",
			"G_loss": "G", "G_adv_loss": "G", "G_hinge_fake_loss": "G",
		}
		for _, term := range append(m.discriminatorTerms(r.batch, fake, real), m.generatorTerms(r.batch, take{}, fake, real)...) {
			r.expect("loss/"+keys[term.Name], term.Value, golden.Output)
		}
		r.check(device, "loss/")
	})
}

func TestGoldenPQMF(t *testing.T) {
	backendtest.Each(t, func(t *testing.T, device graph.Device) {
		r, bank := newTrial(t, "pqmf"), newPQMF()
		r.load(nn.Collect("", bank))
		bands := bank.Analyze(r.input("input/waveform"))
		r.expect("output/analysis", bands.T(), golden.Tight)
		r.expect("output/synthesis", bank.Synthesize(bands), golden.Tight)
		r.check(device, "output/")
	})
}

// Coqui's filters give back speech with an error of a seventh of its power.
func TestNewPQMFReconstructs(t *testing.T) {
	backendtest.Each(t, func(t *testing.T, device graph.Device) {
		r, bank := newTrial(t, "pqmf"), newPQMF()
		nn.Initialize(nn.Collect("", bank), 1)
		speech := r.input("input/waveform")
		power := func(x graph.Value) graph.Value { return x.Slice(1, pqmfTaps, x.Dim(1)-pqmfTaps).Square().SumAll() }
		ratio := run(t, device, r.feed, power(bank.Synthesize(bank.Analyze(speech)).Sub(speech)).Div(power(speech)))[0][0]
		if !(ratio < 3e-6) {
			t.Errorf("the error has %.1e of the speech's power, want less than 3e-6 (55 dB)", ratio)
		}
	})
}

func TestGoldenSpectralNorm(t *testing.T) {
	backendtest.Each(t, func(t *testing.T, device graph.Device) {
		r, conv := newTrial(t, "spectral_norm"), nn.NewConv1D(4, 6, 5, nn.Same(5, 1), nn.SpectralNorm)
		r.load(nn.Collect("", conv))
		weight := conv.Weight.(*nn.Spectral)
		weight.Iterate(r.g)
		y := conv.Forward(r.input("input/x"))
		loss := r.batch.Means(y.Square())[0]
		grads := nn.Gradients(loss, []*nn.Param{weight.Raw, conv.Bias})
		r.expect("output/y", y.T(), golden.Output)
		r.expect("loss/mean_square", loss, golden.Output)
		r.expect("grad/weight_orig", grads[0], golden.Gradient)
		r.expect("grad/bias", grads[1], golden.Gradient)
		r.check(device, "output/", "loss/", "grad/")
		must(t, device.Pull(&weight.U.Variable, &weight.V.Variable))
		r.Check("state_after/weight_u", weight.U.Data, golden.Output)
		r.Check("state_after/weight_v", weight.V.Data, golden.Output)
	})
}
