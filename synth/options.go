package synth

import (
	"context"
	"fmt"
	"strings"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/device"
	"github.com/syrinx-tts/syrinx/internal/modelfile"
	"github.com/syrinx-tts/syrinx/vocoder"
)

// Options say which models to load, and where to run them. A model's path is a
// checkpoint, a run folder, or either as Coqui TTS saves it.
type Options struct {
	ModelPath   string // the Tacotron2
	VocoderPath string // if empty, Griffin-Lim makes the audio

	// These are for Coqui's models, and only if the files are not beside the model.
	ConfigPath, VocoderConfigPath string
	SpeakersPath                  string // the speakers' ids or d-vectors

	Device string // "auto" (or empty), "cpu" or "cuda"
	// Precision is "fp32", or "bf16" (or empty) for 16 bits where that is faster:
	// products on a GPU, and the decoder's weights on the CPU.
	Precision string

	// Warn, if not nil, is told about whatever loading passes over.
	Warn func(message string)
}

func (o Options) openDevice(halfWeights bool) (graph.Device, error) {
	switch o.Precision {
	case "", "bf16", "fp16", "fp32":
		return device.Open(device.Options{
			Kind: o.Device, Precision: o.Precision, HalfWeights: halfWeights && o.Precision != "fp32",
			Borrow: func(*graph.Variable) bool { return true }, // nothing else uses a voice's variables
		})
	}
	return nil, fmt.Errorf("--precision is %q; use bf16 or fp32", o.Precision)
}

func isVoice(m *modelfile.Model) bool { return strings.HasPrefix(m.Doc.Model(), "tacotron") }

func isVocoder(m *modelfile.Model) bool {
	_, err := vocoder.Script(m.Doc.Model())
	return err == nil
}

// A turn lets one goroutine at a time use a device. Unlike with a mutex, the wait can be cancelled.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context, work func() error) error {
	select {
	case t <- struct{}{}:
		defer func() { <-t }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}
