package tacotron

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/syrinx-tts/syrinx/audio"
	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/modelfile"
	"github.com/syrinx-tts/syrinx/nn"
	"github.com/syrinx-tts/syrinx/text"
)

// Voice is a trained model on a device. It is for one goroutine at a time.
type Voice struct {
	Tokenizer *text.Tokenizer
	Processor *audio.Processor // of the mels that it makes
	Speakers  []string         // in id order; empty for a single speaker

	device          graph.Device
	net             *network
	fixed           bool // the weights never change
	r               int
	framesPerSymbol float64 // bounds a sentence

	variables variables
	programs  []cachedProgram // the last used last
}

// slowestSymbol, in seconds, is more than any script needs.
const slowestSymbol = 0.5

func newVoice(device graph.Device, net *network, fixed bool) *Voice {
	return &Voice{
		device: device, net: net, fixed: fixed, r: net.settings.R, variables: variables{},
		framesPerSymbol: float64(net.settings.frames(slowestSymbol)),
	}
}

// Open puts the Tacotron2 of a checkpoint or run folder, ours or Coqui's, on a device.
// Warn, if not nil, is told about whatever is passed over. For audio, see package synth.
func Open(device graph.Device, path string, warn func(message string)) (*Voice, error) {
	m, err := modelfile.Open(path, modelfile.Options{Warn: warn})
	if err != nil {
		return nil, err
	}
	return Load(device, m)
}

// Load is Open for this module's packages, which have read the model already. The
// voice takes the model's tensors for its own.
func Load(device graph.Device, m *modelfile.Model) (*Voice, error) {
	if kind := m.Doc.Model(); kind != modelName {
		return nil, fmt.Errorf("%s is a %q model; expected %q", m.Path, kind, modelName)
	}
	s := defaultSettings()
	if err := m.Doc.DecodeKnown(&s); err != nil {
		return nil, err
	}
	if err := m.Doc.Locate(s.Validate()); err != nil {
		return nil, err
	}
	v, err := load(device, m, &s)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", m.Path, err)
	}
	return v, nil
}

func load(device graph.Device, m *modelfile.Model, s *Settings) (*Voice, error) {
	tensors := maps.Clone(m.Tensors)
	tensors["r"] = nn.Tensor{Shape: []int{1}, Data: []float32{float32(lastR(m.File))}}
	// Coqui's gradual training overwrites the config's r, and d_vector_dim may be unset.
	if shape := tensors["decoder.linear_projection.linear_layer.weight"].Shape; len(shape) == 2 {
		s.R = min(max(shape[0]/s.Audio.NumMels, 1), maxR)
	}
	if shape := tensors["speaker_embedding.weight"].Shape; len(shape) == 2 {
		s.DVectorDim = min(shape[1], maxWidth)
	}
	s.DDC = false // the coarse decoder only helps training
	net := newNetwork(s, len(m.Symbols), len(m.Speakers))
	for _, p := range net.params {
		if t := tensors[p.Name]; len(t.Data) == len(p.Data) {
			p.Data = t.Data // which leaves Load only to check it
		}
	}
	if err := nn.Load(net.params, tensors); err != nil {
		return nil, err
	}
	v := newVoice(device, net, true)
	if v.r = int(net.R.Data[0]); v.r < 1 || v.r > s.R {
		return nil, fmt.Errorf("it was last trained with r %d, but its decoder makes 1 to %d frames a step", v.r, s.R)
	}
	if net.Speakers != nil {
		v.Speakers = m.Speakers
	}
	var textErr, audioErr error
	v.Tokenizer, textErr = text.NewTokenizer(s.Text, m.Symbols)
	v.Processor, audioErr = audio.NewProcessor(s.Audio, audio.Stats{MelMean: m.MelMean, MelStd: m.MelStd})
	return v, errors.Join(textErr, audioErr)
}

// MaxFrames returns the most frames that max_decoder_steps allows a sentence.
func (v *Voice) MaxFrames() int { return min(v.net.settings.MaxDecoderSteps, math.MaxInt/maxR) * v.r }

// Close frees the voice's programs, and leaves the device open.
func (v *Voice) Close() error {
	var errs []error
	for _, p := range v.programs {
		errs = append(errs, p.Close())
	}
	v.programs = nil
	return errors.Join(errs...)
}

// keptPrograms bounds memory, as each program may hold its own copy of weights.
const keptPrograms = 9

type cachedProgram struct {
	key string
	graph.Program
}

// run runs the graph that key stands for, building and compiling it on first
// use. Its inputs are the given tensors.
func (v *Voice) run(key string, tensors map[string]nn.Tensor, build func(*graph.Graph, map[string]graph.Value) []graph.Value) ([][]float32, error) {
	feed, names := map[string][]float32{}, slices.Sorted(maps.Keys(tensors))
	for _, name := range names {
		feed[name], key = tensors[name].Data, fmt.Sprint(key, tensors[name].Shape)
	}
	p := cachedProgram{key: fmt.Sprint(key, v.r)}
	if i := slices.IndexFunc(v.programs, func(q cachedProgram) bool { return q.key == p.key }); i >= 0 {
		p = v.programs[i]
		v.programs = slices.Delete(v.programs, i, i+1)
	} else {
		g, in := graph.New(), map[string]graph.Value{}
		g.Fixed = v.fixed
		for _, name := range names {
			in[name] = g.Input(name, tensors[name].Shape...)
		}
		var err error
		if p.Program, err = v.device.Compile(g, build(g, in)...); err != nil {
			return nil, err
		}
	}
	if v.programs = append(v.programs, p); len(v.programs) > keptPrograms {
		oldest := v.programs[0]
		v.programs = slices.Delete(v.programs, 0, 1)
		if err := oldest.Close(); err != nil {
			return nil, err
		}
	}
	return p.Run(feed)
}
